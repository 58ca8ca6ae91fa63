import pytest

from robot_controller.config.loading import load_settings
from robot_controller.config.model import EMBEDDED_MODEL, ModelSettings
from robot_controller.errors import UsageError

LOCAL = "http://127.0.0.1:11434/v1"
OWN = {"api_key": "secret", "extra_body": {"a": 1}, "reasoning_effort": "low", "max_tokens": 99}


def merged(base, section):
    return ModelSettings(**base).overridden_by(ModelSettings(**section))


@pytest.mark.parametrize(
    ("url", "kind", "hosted", "openai_itself"),
    [
        ("https://api.openai.com/v1", "openai", True, True),
        ("https://eu.api.openai.com/v1", "openai", True, True),
        ("http://api.openai.com/v1", "openai", True, False),
        ("https://api.openai.com.example.org/v1", "generic", True, False),
        ("https://api.openai.com@example.org/v1", "generic", True, False),
        ("https://lab.openai.azure.com/openai/v1/", "azure", True, False),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini", True, False),
        (LOCAL, "ollama", False, False),
        ("http://gpu.example.org:9999/v1", "generic", False, False),
    ],
)
def test_the_url_tells_the_kind_of_server(url, kind, hosted, openai_itself):
    model = ModelSettings(base_url=url, warm=True)
    assert (model.kind, model.is_hosted, model.is_openai_itself) == (kind, hosted, openai_itself)
    assert model.sees_ahead is not hosted


@pytest.mark.parametrize("provider", ["ollama", "llama-server", "vllm", "lm-studio", "generic"])
def test_naming_a_local_provider_never_leads_to_openai(provider):
    for model in (
        ModelSettings(provider=provider),
        merged({"base_url": "https://api.openai.com/v1"}, {"provider": provider}),
        merged({"provider": provider}, {"name": "other"}),
        merged({"provider": provider}, {"provider": "auto"}),
    ):
        assert not model.is_hosted
        assert "openai" not in model.base_url


@pytest.mark.parametrize(
    "section", [{"base_url": LOCAL}, {"provider": "gemini"}, {"provider": "embedded"}]
)
def test_another_server_inherits_nothing_that_belongs_to_this_one(section):
    model = merged(OWN | {"provider": "openai"}, section)
    assert (model.api_key, model.extra_body, model.reasoning_effort) == (None, {}, None)
    assert model.kind != "openai"
    assert model.max_tokens == 99


def test_the_same_server_inherits_everything():
    base = OWN | {"base_url": LOCAL}
    for section in ({}, {"base_url": LOCAL + "/"}, {"provider": "ollama"}):
        assert merged(base, section).api_key.get_secret_value() == "secret"
    assert len({merged(base, {}), ModelSettings(**base)}) == 1
    assert merged(base, {"api_key_file": "key"}).api_key is None


def test_crossing_between_embedded_and_server():
    assert merged({"name": "gpt-5.4"}, {"provider": "embedded"}).name == EMBEDDED_MODEL
    assert merged({"provider": "embedded"}, {"base_url": LOCAL, "name": "x"}).kind == "ollama"
    assert merged({"provider": "embedded", "name": "a/b"}, {"provider": "embedded"}).name == "a/b"
    assert merged({"provider": "embedded"}, {"provider": "openai"}).name == "gpt-6-luna"


@pytest.mark.parametrize(
    "url", ["localhost:11434", "ftp://x", "http://", "http://x:y", "http://x/v1/chat/completions"]
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(UsageError, match=r"model\.base_url: should"):
        load_settings(model={"base_url": url})
