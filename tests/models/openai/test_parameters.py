import pytest

from robot_controller.config.model import ModelSettings
from robot_controller.models.openai.parameters import Parameters
from tests.support.asking import question

OPENAI = {"max_completion_tokens": 150, "store": False}
REASONING = OPENAI | {"max_completion_tokens": 2150, "reasoning_effort": "low"}
LIMIT = {"max_tokens": 150}


@pytest.mark.parametrize(
    ("provider", "name", "expected"),
    [
        ("openai", "gpt-6-luna", OPENAI | {"reasoning_effort": "none"}),
        ("openai", "gpt-4.1-mini", OPENAI),
        ("openai", "gpt-6.2-astra", REASONING),
        ("openai", "gpt-6.1-sol", REASONING),
        ("azure", "our-deployment", OPENAI | {"reasoning_effort": "none"}),
        ("gemini", "gemini-3-flash", {"max_tokens": 2150, "reasoning_effort": "minimal"}),
        ("gemini", "gemini-3.5-flash-lite", {"max_tokens": 2150, "reasoning_effort": "minimal"}),
        ("gemini", "gemini-3.1-pro", {"max_tokens": 2150, "reasoning_effort": "low"}),
        ("ollama", "x", LIMIT | {"reasoning_effort": "none"}),
        ("llama-server", "x", LIMIT | {"reasoning_effort": "none"}),
        ("vllm", "x", LIMIT | {"chat_template_kwargs": {"enable_thinking": False}}),
        ("lm-studio", "x", LIMIT),
        ("generic", "x", LIMIT),
    ],
)
def test_each_provider_gets_its_parameters(provider, name, expected):
    body = Parameters(ModelSettings(provider=provider, name=name)).fields(question())
    usual = {"model": name, "stream": True, "stream_options": {"include_usage": True}}
    assert body == usual | expected


def test_a_hosted_model_that_must_reason_is_asked_for_little():
    parameters = Parameters(ModelSettings(name="gpt-9"))
    for _ in range(2):  # two requests in flight are both rejected
        assert parameters.give_up("reasoning_effort", "none")
    assert parameters.fields(question()).items() >= REASONING.items()
