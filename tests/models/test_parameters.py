import email.utils
import time

import pytest

from robot_controller.config.model import ModelSettings
from robot_controller.models import rejections
from robot_controller.models.parameters import Parameters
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
        ("gemini", "gemini-3-flash", {"max_tokens": 2150, "reasoning_effort": "low"}),
        ("ollama", "x", LIMIT | {"reasoning_effort": "none"}),
        ("llama-server", "x", LIMIT | {"reasoning_effort": "none"}),
        ("vllm", "x", LIMIT | {"chat_template_kwargs": {"enable_thinking": False}}),
        ("lm-studio", "x", LIMIT),
        ("generic", "x", LIMIT),
    ],
)
def test_each_provider_gets_its_parameters(provider, name, expected):
    body = Parameters(ModelSettings(provider=provider, name=name)).body(question())
    assert body.pop("messages")[0] == {"role": "system", "content": "Be brief."}
    usual = {"model": name, "stream": True, "stream_options": {"include_usage": True}}
    assert body == usual | expected


def test_a_hosted_model_that_must_reason_is_asked_for_little():
    parameters = Parameters(ModelSettings(name="gpt-9"))
    for _ in range(2):  # two requests in flight are both rejected
        assert parameters.give_up("reasoning_effort", "none")
    assert parameters.body(question()).items() >= REASONING.items()


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [
        (400, {"type": "exceed_context_size_error"}, "overflow"),
        (400, "'max_tokens' is too large. This model's maximum context length is 9", "overflow"),
        (400, [{"error": {"message": "API key not valid."}}], "misconfigured"),
        (500, "this model only supports one image", "too_many_pictures"),
        (500, "image input is not supported - hint: provide the mmproj", "misconfigured"),
        (429, {"code": "project_spend_limit_exceeded"}, "misconfigured"),
        (502, "<html>Bad gateway</html>", "unavailable"),
        (400, "Cannot parse: my name is Anna", "misconfigured"),
    ],
)
def test_errors_are_told_apart_and_never_quoted(status, body, fault):
    settings = ModelSettings(base_url="http://user:hunter2@example.org/v1?key=hunter2")
    error = rejections.explain(settings, status, body)
    assert error.fault == fault
    assert "Anna" not in str(error) and "hunter2" not in str(error)


def test_retry_after_in_each_form():
    def wait(header):
        return rejections.explain(ModelSettings(), 429, "", header).wait

    assert [wait(each) for each in ("3", "0.5", "nan", None, "99999")] == [3, 0.5, 1, 1, 300]
    assert 100 < wait(email.utils.formatdate(time.time() + 200, usegmt=True)) <= 200
