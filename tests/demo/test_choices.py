import socket
from pathlib import Path

import pytest

from robot_controller.config.loading import load_settings
from robot_controller.config.model import EMBEDDED_MODEL
from robot_controller.config.web import WebSettings
from robot_controller.demo.choices import for_demo


def chosen(**sections):
    return for_demo(load_settings(web={"enabled": False}, **sections), Path("scratch"))


def test_without_a_key_the_embedded_model_answers():
    settings, sentence = chosen(model={"max_tokens": 40})
    model = settings.model
    assert (model.provider, model.name, model.max_tokens) == ("embedded", EMBEDDED_MODEL, 40)
    assert EMBEDDED_MODEL in sentence


def test_with_a_key_the_hosted_model_answers_and_the_user_is_told(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    settings, sentence = chosen()
    assert settings.model.is_openai_itself
    assert "go to OpenAI" in sentence


@pytest.mark.parametrize("model", [{"provider": "ollama"}, {"name": "mine"}, {"api_key": "k"}])
def test_a_model_in_the_settings_is_left_alone(model):
    assert chosen(model=model)[0].model == load_settings(model=model).model


def test_the_demos_defaults_give_way_to_the_settings():
    assert not chosen()[0].study.reprompt
    records = chosen()[0].records
    assert (records.enabled, records.dir.name) == (False, "scratch")
    settings, _ = chosen(records={"dir": "kept"}, visits={"silence": 5})
    assert settings.records.dir.name == "kept"
    assert (settings.records.enabled, settings.visits.silence) == (True, 5)


def test_a_busy_port_is_left_for_another_unless_the_user_chose_it():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        as_default = WebSettings.model_construct(set(), port=port)
        for web, kept in ((as_default, False), (WebSettings(port=port), True)):
            settings, _ = for_demo(load_settings().model_copy(update={"web": web}), Path())
            assert (settings.web.port == port) == kept
