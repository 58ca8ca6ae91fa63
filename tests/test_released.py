"""What the documents of release 0.1.0 told people to write. It stays as it was written."""

import asyncio
import importlib
import re
from pathlib import Path

import pytest
from typer.main import get_command

from robot_controller import Controller, load_settings
from robot_controller.cli import app
from robot_controller.commands import Hear
from robot_controller.events import TurnFinished
from robot_controller.models.base import Finished, Model, Usage
from robot_controller.robots.base import Connected, PeopleSeen, Person, Robot, Transcript
from tests.support.broker import Mosquitto
from tests.support.running import until

ROOT = Path(__file__).parents[1]
QUIET = {"camera": {"source": "none"}, "web": {"enabled": False}}
NAMES = {
    "attachments.base": "Reader Unreadable",
    "attachments.pictures": "to_picture",
    "attachments.readers.pagination": "paginate",
    "content": "pictures_in",
    "errors": "CommandError UsageError",
    "events": "StatusChanged HealthChanged Notice VisitStarted VisitEnded Hearing Speaking "
    "ReplyProposed TimelineChanged TurnFinished ModelCalled CommandHandled",
    "robots.connecting": "open_connection",
    "simulator.furhat": "SimulatedFurhat Timing Visitor",
    "vision.base": "Camera",
}
FLAGS = {
    "run": "config api host video script participant condition verbose",
    "demo": "config api video terminal browser",
    "simulate": "api host video come-and-go speed quirk virtual",
    "doctor": "config robot",
    "export": "config out rows participant semicolons",
    "erase": "config participant",
    "replay": "config participant condition persona strategy provider out own-answers",
}
SETTINGS = {
    "defaults": """
        memory = { summarise_at = 3, text_budget = 400, prompt_budget = 3500 }
        turns.end_silence = 0.7
    """,
    "least memory": """
        [memory]
        summarise_at = 2
        summarise_at_most = 1
        max_pictures = 1
        text_budget = 200
        document_budget = 500
        prompt_budget = 1000
    """,
    "text beyond the prompt": "memory = { text_budget = 8000, prompt_budget = 3500 }",
    "longest persona": f'persona.text = "{"Be nice. " * 1221}"',
    "long persona in the old budget": f"""
        persona.text = "{"Be nice. " * 1221}"
        memory.prompt_budget = 3500
    """,
    "language": """
        voice.language = "fi-FI"
        languages.fi = { greeting = "Hei!", fillers = ["Hetkinen."], unfinished_words = ["ja"] }
    """,
    "study": """
        study = { seed = 2718, opening = "Hello {there}.", max_turns = 10, max_seconds = 300 }
        wizard = { lines = { 1 = "Please go on." }, gestures = { n = "Nod" } }
        conditions = { sees = {}, blind = { memory.strategy = "none" } }
    """,
}
MESSAGES = [
    {"command": "new_visit", "participant": "007"},
    {"command": "say", "text": "We close in ten minutes."},
    {"command": "steer", "text": "Be brief.", "keep": True},
    {"command": "steer"},
    {"command": "note", "text": "It rains."},
    {"command": "attach", "source": "a.txt", "data": "SGVsbG8="},
    {"command": "hear", "text": "Hello"},
    {"command": "stop"},
    {"command": "pause"},
    {"command": "resume"},
    {"command": "language", "language": "sv-SE"},
    {"command": "mode", "mode": "manual"},
    {"command": "microphone", "microphone": "closed"},
    {"command": "marker", "text": "laughed"},
    {"command": "end_visit"},
]


class Parrot(Model):
    async def stream(self, request):
        yield f"You said: {request.messages[-1].parts[-1]}"
        yield Finished("parrot", Usage())


class Kiosk(Robot):
    def __init__(self):
        self.shown = []

    async def events(self):
        yield Connected()
        yield PeopleSeen((Person("sensor", distance=1.0),))
        await until(lambda: self.shown)
        await asyncio.sleep(0.4)  # so that it is no echo
        yield Transcript("Where is the cafe?")

    async def say(self, text):
        self.shown.append(text)
        return text


@pytest.mark.parametrize("module", NAMES)
def test_names(module):
    found = vars(importlib.import_module(f"robot_controller.{module}"))
    assert set(NAMES[module].split()) <= set(found)


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    options = get_command(app).commands[command].params
    found = {flag for each in options for flag in each.opts + each.secondary_opts}
    assert {f"--{flag}" for flag in FLAGS[command].split()} <= found


@pytest.mark.parametrize("name", SETTINGS)
async def test_settings_with_a_model_of_one_s_own(name):
    Path("lab.toml").write_text(SETTINGS[name])
    settings = load_settings("lab.toml", robot={"api": "console"}, **QUIET)
    async with Controller(settings, model=Parrot()) as controller:
        with controller.events.subscribe() as events:
            await controller.send(Hear(text="Good morning."))
            turn = await anext(event async for event in events if isinstance(event, TurnFinished))
    assert (turn.heard, turn.spoken) == ("Good morning.", "You said: Good morning.")


async def test_a_robot_with_only_the_two_methods():
    async with Controller(load_settings(**QUIET), robot=(kiosk := Kiosk()), model=Parrot()):
        await until(lambda: "You said: Where is the cafe?" in " ".join(kiosk.shown))


@pytest.mark.slow
async def test_mqtt_messages(tmp_path):
    with Mosquitto(tmp_path) as broker:
        mqtt = broker.settings | {"commands": True}
        settings = load_settings(robot={"api": "console"}, mqtt=mqtt, **QUIET)
        async with broker.watch() as watcher, Controller(settings, model=Parrot()):
            await watcher.status_becomes("online")
            for number, message in enumerate(MESSAGES):
                result = await watcher.ask(message | {"id": number})
                expected = {"id": number, "command": message["command"], "ok": True, "error": None}
                assert result == expected
            await until(lambda: len(watcher.on("visit")) == 2)
    keys = {
        "state": "state mode microphone language visit condition gestures by_appointment",
        "visit": "type time reason turns seconds",
        "turn": "visit turn kind outcome timings usage model fault",
    }
    for topic, names in keys.items():
        assert set(names.split()) <= set(watcher.on(topic)[-1])


def test_the_library_page_lists_every_name_that_the_examples_import():
    page = (ROOT / "docs/library.md").read_text("utf-8")
    programs = page + "".join(path.read_text("utf-8") for path in ROOT.glob("examples/*.py"))
    imported = " ".join(re.findall(r"from robot_controller\S* import (.+)", programs))
    tables = " ".join(re.findall(r"(?m)^\|.*", page))
    assert set(re.findall(r"\w+", imported)) <= set(re.findall(r"\w+", tables))
