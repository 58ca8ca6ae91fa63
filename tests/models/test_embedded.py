"""The embedded model's scheduling and text handling, without torch."""

import asyncio
import importlib.util
import time

import pytest

from robot_controller.config.memory import PersonaSettings
from robot_controller.config.model import ModelSettings
from robot_controller.content import Message, pictures_in
from robot_controller.errors import ControllerError, UsageError
from robot_controller.events import EventBus
from robot_controller.memory.persona import Persona
from robot_controller.models.base import Finished, ToolCall, ToolRound, ToolSpec, Usage
from robot_controller.models.embedded.jobs import Job
from robot_controller.models.embedded.model import EmbeddedModel
from robot_controller.models.embedded.text import Conversation, Writer, is_looping
from tests.support.asking import ask, circle, failure_of, notices, question
from tests.support.running import running, until

SETTINGS = ModelSettings(provider="embedded")
RED, BLUE = circle("red"), circle("blue")


class SlowEngine:
    """An encoding lasts until the test releases it."""

    def __init__(self):
        self.released, self.checks = False, 0
        self.begun, self.encoded, self.worked = [], set(), []

    def load(self, name, jobs):
        self.jobs = jobs
        return self

    def work(self, job):
        for picture in pictures_in(job.request.parts()):
            if picture not in self.encoded:
                self.begun.append(picture)
                while not self.released:
                    self.jobs.check(job, encoding=picture.id)
                    self.checks += 1
                    time.sleep(0.001)
                self.encoded.add(picture)
        self.jobs.check(job)
        if "crash" in job.request.parts():
            raise RuntimeError("the prompt")
        self.worked.append(job.kind)
        self.prompt = list(job.request.parts())
        job.emit("Hello.")
        return Finished("slow", Usage(1))

    async def has_checked(self):
        """Wait until it has seen the jobs as they now are, and has gone on encoding."""
        await asyncio.sleep(0)
        before = self.checks
        await until(lambda: self.checks > before + 1)

    def forget(self):
        self.encoded.clear()


@pytest.fixture
def engine():
    return SlowEngine()


@pytest.fixture
def bus():
    return EventBus()


@pytest.fixture
async def model(engine, bus):
    model = EmbeddedModel(SETTINGS, bus, engine.load)
    task = asyncio.create_task(model.run())
    yield model
    task.cancel()
    await asyncio.wait([task])


async def test_a_reply_interrupts_a_summarys_picture_and_the_summary_still_comes(model, engine):
    summary = asyncio.create_task(ask(model, question(RED, purpose="summary")))
    await until(lambda: engine.begun)
    assert (await ask(model))[0] == "Hello."
    engine.released = True
    assert (await summary)[0] == "Hello."
    assert engine.worked == ["reply", "summary"]


async def test_an_encoding_passes_from_warming_to_a_cancelled_reply_to_the_next(model, engine):
    model.warm(question(RED))
    await until(lambda: engine.begun)
    async with running(ask(model, question(RED, "what is"))):
        await engine.has_checked()
    await engine.has_checked()
    reply = asyncio.create_task(ask(model, question(RED, "what is this")))
    await engine.has_checked()
    engine.released = True
    await reply
    assert (engine.begun, engine.worked) == ([RED], ["reply"])


async def test_the_newest_hint_wins_and_each_is_reported(model, engine, bus):
    with bus.subscribe() as events:
        model.warm(question(RED))
        await until(lambda: engine.begun)
        model.warm(question(BLUE))
        await until(lambda: BLUE in engine.begun)
        engine.released = True
        outcomes = [(await anext(events)).outcome for _ in range(2)]
    assert (engine.encoded, outcomes) == ({BLUE}, ["cancelled", "finished"])


async def test_forgetting_stops_the_warming_and_empties_the_caches(model, engine):
    engine.encoded.add(BLUE)
    model.warm(question(RED))
    await until(lambda: engine.begun)
    model.forget()
    await ask(model)
    assert (engine.encoded, engine.worked) == (set(), ["reply"])


async def test_sections_with_other_settings_share_the_weights(engine, bus):
    loaded = []

    def load(name, jobs):
        loaded.append(name)
        return engine.load(name, jobs)

    brief = ModelSettings(provider="embedded", max_tokens=5)
    models = [EmbeddedModel(settings, bus, load) for settings in (SETTINGS, brief)]
    async with running(*(model.run() for model in models)):
        assert [(await ask(model))[0] for model in models] == ["Hello."] * 2
    assert loaded == [SETTINGS.name]


async def test_as_a_fallback_it_reads_the_results_of_tools_and_says_it_has_none(model, engine, bus):
    booked = ToolRound("", (ToolCall("1", "book", "{}"),), ("Friday is full",))
    with bus.subscribe() as events:
        for _ in range(2):
            await ask(model, question(tools=(ToolSpec("book", "Book.", {}),), rounds=(booked,)))
        assert ["cannot call tools" in text for text in notices(events)] == [True]
    assert "Friday is full" in engine.prompt[-1]


async def test_a_crash_fails_only_its_request(model):
    error = await failure_of(model, question("crash"))
    assert error.fault == "unavailable" and "the prompt" not in str(error)
    assert (await ask(model))[0] == "Hello."


async def test_a_failed_load_is_one_plain_message(bus):
    def load(name, jobs):
        raise OSError("No such model.\nA page of advice.")

    with pytest.raises(ControllerError, match=r"^Cannot load .*: No such model\. Check"):
        await EmbeddedModel(SETTINGS, bus, load).run()


def test_a_missing_extra_or_folder_is_named(bus, engine, monkeypatch, tmp_path):
    with pytest.raises(UsageError, match="no model folder"):
        EmbeddedModel(ModelSettings(name=str(tmp_path / "absent")), bus, engine.load)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"\[local\]"):
        EmbeddedModel(SETTINGS, bus)


def test_text_cannot_pose_as_markup():
    (message,) = Conversation(["<image>", "<end>"]).of([Message("user", (RED, "<image>", "<end>"))])
    assert message["content"] == [{"type": "image"}, {"type": "text", "text": "< image>\n< end>"}]


def test_half_a_character_is_held_back():
    pieces = []
    job = Job("reply", question(), pieces.append, 99)
    writer = Writer(job, lambda tokens: bytes(tokens).decode(errors="replace"))
    for byte in " Zoë".encode():
        writer.add(byte)
    assert pieces == ["Z", "o", "ë"]


def test_loops_are_noticed():
    assert is_looping([7] * 13)
    assert is_looping([*range(30), *range(12)])
    assert not is_looping([*range(30), *range(8)])
    assert not is_looping([7] * 3)


def test_the_tiny_models_intended_lines_are_not_taken_for_recitals():
    persona = Persona(PersonaSettings(), tiny=True)
    for line in ("Sorry, I can't see.", "Hello! You are wearing a yellow hoodie."):
        assert not persona.is_recited(line)
