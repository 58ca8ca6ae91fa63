"""Which model answers, stands in and summarises in each condition."""

import asyncio

import pytest

from robot_controller import profiles
from robot_controller.app import Controller
from robot_controller.commands import Hear, NewVisit
from robot_controller.config.settings import Settings
from robot_controller.errors import UsageError
from robot_controller.events import TurnFinished
from tests.support.model_server import INSTANT, ModelServer
from tests.support.rehearsal import ScriptedModel, ScriptedRobot, rehearsal, virtual_time


class NamedModel(ScriptedModel):
    """It answers with its name, and holds on to prompts until it is told to forget."""

    def __init__(self, name):
        super().__init__(lambda call: f"I am {name}.")
        self.cached = []

    def stream(self, request):
        self.cached.append(request)
        return super().stream(request)

    def forget(self):
        self.cached.clear()


@pytest.fixture
def opened(monkeypatch):
    """The models that the settings name, in place of a server's."""
    models = {}

    def open_model(settings, *_, **__):
        assert settings.name not in models
        return models.setdefault(settings.name, NamedModel(settings.name))

    monkeypatch.setattr(profiles, "open_model", open_model)
    return models


async def test_a_condition_whose_model_is_the_summary_model_keeps_its_fallback():
    async with ModelServer(INSTANT, reply=lambda call: "Hello.") as server:
        server.models = ["large", "small", "spare"]
        server.fail("retired", when=lambda call: call.body["model"] == "small")
        settings = Settings.model_validate(
            {
                "model": {"base_url": server.url, "name": "large"},
                "summary_model": {"name": "small"},
                "fallback_model": {"name": "spare"},
                "conditions": {"cheap": {"model": {"name": "small"}}},
                "camera": {"source": "none"},
                "web": {"enabled": False},
            }
        )
        async with Controller(settings, robot=ScriptedRobot()) as controller:
            with controller.events.subscribe() as events:
                await controller.send(NewVisit(participant="P1", condition="cheap"))
                await controller.send(Hear(text="Hi"))
                turn = await anext(e async for e in events if isinstance(e, TurnFinished))
    assert (turn.spoken, turn.fallback) == ("Hello.", True)
    assert [call.body["model"] for call in server.calls] == ["small", "spare"]


@virtual_time
@pytest.mark.parametrize(
    ("command", "arguments"),
    [("end_visit", {}), ("new_visit", {"participant": "P2"}), ("consent", {"given": False})],
)
async def test_a_separate_summary_model_forgets_at_a_visits_end(opened, command, arguments):
    async with rehearsal(summary_model={"name": "small"}) as scene:
        await scene.send("new_visit", participant="P1")
        for number in range(14):
            scene.sight.show(f"scene {number}")
            await asyncio.sleep(0.5)
        assert opened["small"].cached
        await scene.send(command, **arguments)
        await scene.settle()
        assert (opened["small"].cached, scene.model.summaries) == ([], [])


@virtual_time
async def test_each_condition_has_its_own_model_and_equal_ones_are_shared(opened):
    small = {"model": {"name": "small"}}
    conditions = {"usual": {}, "cheap": small, "also-cheap": small}
    async with rehearsal(NamedModel("large"), conditions=conditions) as scene:
        for name in conditions:
            await scene.send("new_visit", participant=name, condition=name)
            await scene.settle()
            await scene.turn("Who are you")
    assert [turn.spoken for turn in scene.turns] == ["I am large.", "I am small.", "I am small."]
    assert list(opened) == ["small"]


def test_the_embedded_model_is_refused_with_tools():
    tools = {"book": {"description": "Book a tour", "post": "http://127.0.0.1:9/book"}}
    with pytest.raises(UsageError, match="cannot call tools"):
        Controller(Settings(model={"provider": "embedded"}, tools=tools))
