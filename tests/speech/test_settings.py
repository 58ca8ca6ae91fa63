"""How a speech model is chosen, and what is refused with it."""

import pytest

from robot_controller.app import Controller
from robot_controller.config.model import ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.content import Message
from robot_controller.errors import UsageError
from robot_controller.models.base import Request
from robot_controller.models.factory import bare_model
from tests.support.realtime_server import RealtimeServer
from tests.support.running import running
from tests.support.sounding import over_sockets

SPEECH = {"base_url": "http://127.0.0.1:1/v1", "speech": True}


@pytest.mark.parametrize(
    ("written", "override", "expected"),
    [
        ({"name": "gpt-realtime-2.1-mini"}, None, ("gpt-realtime-2.1-mini", True)),
        ({"speech": True}, None, ("gpt-realtime-2.1", True)),
        ({}, {"speech": True}, ("gpt-realtime-2.1", True)),
        ({"speech": True}, {"speech": False}, ("gpt-6-luna", False)),
        ({"speech": True}, {"name": "gpt-6-luna"}, ("gpt-6-luna", False)),
        ({"name": "gpt-realtime-2.1"}, {"name": "gpt-6-luna"}, ("gpt-6-luna", False)),
        (SPEECH | {"name": "a"}, {"base_url": "http://127.0.0.1:2/v1"}, ("a", True)),
        (SPEECH, {"provider": "embedded"}, ("HuggingFaceTB/SmolVLM-500M-Instruct", False)),
    ],
)
def test_speech_goes_with_the_models_name(written, override, expected):
    model = ModelSettings(**written).overridden_by(override and ModelSettings(**override))
    assert (model.name, model.speech) == expected


@pytest.mark.parametrize(
    ("sections", "named"),
    [
        ({"manners": {"blocked": ["darn"]}}, r"\[manners\] blocked cannot"),
        ({"manners": {"moderation": True}}, r"\[manners\] moderation cannot"),
        ({"robot": {"api": "remote"}}, 'api = "remote" cannot'),
        ({"robot": {"api": "console"}}, 'api = "console" cannot'),
        ({"model": SPEECH | {"temperature": 1}}, "temperature cannot"),
        ({"model": {"provider": "embedded", "speech": True}}, '"embedded" cannot'),
        (
            {
                "model": {"base_url": SPEECH["base_url"]},
                "manners": {"blocked": ["darn"]},
                "conditions": {"text": {}, "aloud": {"model": {"speech": True}}},
            },
            "blocked cannot work with the speech model of the condition aloud",
        ),
    ],
)
def test_what_cannot_work_is_refused_by_name(sections, named):
    with pytest.raises(UsageError, match=named):
        Controller(Settings.model_validate({"model": SPEECH} | sections))


@over_sockets
async def test_it_answers_other_requests_in_text_and_keeps_openais_variables_to_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("OPENAI_ORG_ID", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret")
    async with RealtimeServer() as server:
        model = bare_model(ModelSettings(**server.settings))
        async with running(model.run()):
            request = Request((Message("system", ("Sum up.",)), Message("user", ("Words.",))))
            *words, _ = [piece async for piece in model.stream(request)]
        assert "".join(words).strip() == "A summary." and not server.sessions[0].items
        assert "secret" not in str(server.sessions[0].connection.request.headers)
