"""Features together, with the real back end and the simulator's quirks, under virtual time."""

import asyncio
import contextlib
import datetime
from pathlib import Path

import pytest

from robot_controller.app import Controller
from robot_controller.commands import Hear, NewVisit
from robot_controller.config.loading import load_settings
from robot_controller.desk import hours
from robot_controller.events import EventBus, ToolCalled, TurnFinished, VisitEnded
from robot_controller.models.base import ToolCall
from robot_controller.robots.furhat import Furhat
from robot_controller.simulator.furhat import SimulatedFurhat, Visitor
from tests.support.model_server import INSTANT, ModelServer
from tests.support.rehearsal import Clothes, ScriptedModel, ScriptedRobot, rehearsal
from tests.support.running import until

over_sockets = pytest.mark.looptime(noop_cycles=2)

QUESTIONS = ["What do you do for a living?", "Where did you grow up?", "Which season is best?"]
ANSWERS = ["I am a baker", "Up north near Oslo", "Winter"]
INTERVIEW = [{"name": "interview", "questions": QUESTIONS}]
THANKS = "I see, thank you kindly."


@contextlib.asynccontextmanager
async def wired(reply=lambda call: THANKS, quirks=(), **sections):
    async with SimulatedFurhat(quirks=quirks, remote_port=None, feed_port=None) as furhat:
        robot = Furhat(furhat.settings("realtime"), EventBus())
        async with rehearsal(ScriptedModel(reply), robot, **sections) as scene:
            await furhat.until_listening()
            yield furhat, scene


async def answer(furhat, scene, text, **how):
    """Let the robot finish, speak, and let it finish again."""
    await scene.settle()
    await furhat.until_listening()
    await furhat.speak(text, **how)
    await scene.settle()


def heard(scene):
    return [turn.heard for turn in scene.turns if turn.heard]


def heard_by_question(scene):
    return [(turn.position.question, turn.heard) for turn in scene.turns if turn.heard]


def booking(booked, seconds):
    """A model that books whenever it has the tool, and that tool."""

    async def book() -> str:
        """Book a tour."""
        booked.append("tour")
        await asyncio.sleep(seconds)
        return "It is booked."

    def reply(call):
        may_book = call.request.tools and not call.request.rounds
        return (
            ["One moment while I see to that.", ToolCall("1", "book", "{}")]
            if may_book
            else "Done."
        )

    return {"reply": reply, "functions": [book]}


@over_sockets
@pytest.mark.parametrize("interruptions", [False, True])
@pytest.mark.parametrize(
    "quirks",
    [
        ["late-hear-end", "final-after-stop", "silent-discard", "flickering-ids"],
        ["always-concat", "concat-outlasts-speech", "leftover-listen", "synthesises-ahead"],
    ],
)
async def test_an_interview_keeps_count_on_a_robot_with_quirks(quirks, interruptions):
    study, turns = {"opening": "Welcome.", "closing": "Bye."}, {"interruptions": interruptions}
    async with wired(quirks=quirks, phases=INTERVIEW, study=study, turns=turns) as (furhat, scene):
        furhat.set_people(Visitor("a", 1.0))
        await scene.send("new_visit", participant="P1")
        for text in ANSWERS:
            await answer(furhat, scene, text)
    exchanges = [line for question in QUESTIONS for line in (question, THANKS)]
    assert furhat.said == ["Welcome.", *exchanges, "Bye."]
    assert heard_by_question(scene) == list(enumerate(ANSWERS, 1))
    assert [ended.reason for ended in scene.of(VisitEnded)] == ["limit"]


@over_sockets
@pytest.mark.parametrize("after", [0.1, 1, 2.6, 3.7, 4.5, 5, 6, 7.2])
async def test_a_pause_at_any_moment_of_a_question_is_silent_and_loses_no_question(after):
    quirks = ["final-after-stop", "silent-discard"]
    async with wired(quirks=quirks, phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        speaking = asyncio.create_task(furhat.speak(f"...3 {ANSWERS[0]}", word_seconds=0.3))
        await asyncio.sleep(after)
        await scene.send("pause")
        before = len(scene.model.replies), furhat.did("sound_started")
        await speaking
        await asyncio.sleep(10)
        assert (len(scene.model.replies), furhat.did("sound_started")) == before
        await scene.send("resume")
        await scene.settle()
        assert furhat.listening
        assert scene.status.question in furhat.said


@over_sockets
@pytest.mark.parametrize("command", ["next", "back", "stop", "pause", "end_visit"])
async def test_an_approved_tool_runs_once_and_nothing_unapproved_follows_a_command(command):
    phases = [
        {"name": "desk", "say": "Hello.", "wizard": {"mode": "approve"}},
        {"name": "chat", "say": "Now we chat."},
    ]
    async with wired(**booking(booked := [], 2), phases=phases) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await answer(furhat, scene, "Book a tour")
        assert booked == []
        await scene.send("approve")
        await asyncio.sleep(1)
        await scene.send(command)
        await asyncio.sleep(10)
    assert (booked, [call.name for call in scene.of(ToolCalled)]) == (["tour"], ["book"])
    assert set(furhat.said) <= {"Hello.", "Now we chat."}


@over_sockets
async def test_a_conditions_mode_and_tools_go_with_its_participant():
    conditions = {"wizard": {"wizard": {"mode": "approve"}, "study": {"tools": []}}, "free": {}}
    async with wired(**booking(booked := [], 0), conditions=conditions) as (furhat, scene):
        await scene.send("new_visit", participant="P1", condition="wizard")
        await answer(furhat, scene, "Book me a tour")
        assert (scene.status.state, furhat.said) == ("approval", [])
        await scene.send("new_visit", participant="P2", condition="free")
        await answer(furhat, scene, "One for me please")
    assert booked == ["tour"]
    assert [turn.outcome for turn in scene.turns] == ["unanswered", "spoken"]
    assert "Book me a tour" not in scene.shown().text


@over_sockets
async def test_a_pair_keeps_its_visit_and_labels_over_a_reboot():
    async with wired() as (furhat, scene):
        scene.sight.dressed = lambda person: Clothes("red" if person.bearing < 0 else "blue")
        furhat.set_people(Visitor("a", 1.0, -20), Visitor("b", 1.1, 20))
        await answer(furhat, scene, "I like whales", who="a")
        await answer(furhat, scene, "I like ships", who="b")
        await furhat.reboot(8)
        furhat.set_people(Visitor("c", 1.0, -20), Visitor("d", 1.1, 20))
        await furhat.until_listening()
        await answer(furhat, scene, "More ships please", who="d")
    labels = [turn.speaker for turn in scene.turns if turn.heard]
    assert labels == ["Visitor 1", "Visitor 2", "Visitor 2"]
    assert "I like whales" in scene.shown().text


@over_sockets
async def test_someone_who_steps_up_while_the_robot_is_off_inherits_nothing():
    async with wired() as (furhat, scene):
        furhat.set_people(Visitor("a", 1.0))
        await answer(furhat, scene, "My name is Zelda")
        await furhat.reboot(40)
        await furhat.until_listening()
        await answer(furhat, scene, "Hello there")
    assert heard(scene) == ["My name is Zelda", "Hello there"]
    assert "Zelda" not in scene.shown().text


@over_sockets
async def test_a_language_switch_in_mid_answer_keeps_the_words_and_the_protocols_lines():
    def reply(call):
        return "Tack." if "Swedish" in call.text else "Thanks."

    async with wired(reply, phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await scene.settle()
        speaking = asyncio.create_task(furhat.speak(ANSWERS[0], word_seconds=0.3))
        await asyncio.sleep(0.7)
        await scene.send("language", language="sv-SE")
        await speaking
        await scene.settle()
        assert "sv-SE" in furhat.state["voice"]
        assert furhat.said == [QUESTIONS[0], "Tack.", QUESTIONS[1]]
        await scene.send("new_visit", participant="P2")
        await scene.settle()
        assert (furhat.language, "en-US" in furhat.state["voice"]) == ("en-US", True)
    assert heard_by_question(scene) == [(1, ANSWERS[0])]


@over_sockets
async def test_patience_outlasts_letting_go_of_push_to_talk():
    async with wired() as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        for part in ("I came with my", "old aunt"):
            await scene.send("microphone", microphone="open")
            await furhat.until_listening()
            await furhat.speak(part)
            await scene.send("microphone", microphone="closed")
            await asyncio.sleep(1.5)
        await scene.settle()
    assert (heard(scene), furhat.said) == (["I came with my old aunt"], [THANKS])


@over_sockets
@pytest.mark.parametrize("quirks", [[], ["synthesises-ahead", "silent-discard"], ["echo"]])
@pytest.mark.parametrize("after", [0.3, 2.6])
async def test_an_interruption_drops_queued_sentences_from_the_voice_and_the_memory(quirks, after):
    def reply(call):
        story = (
            "The whale stranded here long ago. People came from far away. Its bones are upstairs."
        )
        return "Yes." if "toilets" in call.last else story

    async with wired(reply, quirks, turns={"interruptions": True}) as (furhat, scene):
        await furhat.speak("Tell me a story")
        await until(lambda: furhat.speaking)
        await asyncio.sleep(after)
        await furhat.speak("Sorry any toilets nearby")
        await scene.settle()
    assert [turn.outcome for turn in scene.turns] == ["interrupted", "spoken"]
    assert " ".join(turn.spoken for turn in scene.turns).split() == " ".join(furhat.said).split()
    assert "upstairs" not in scene.shown().text + " ".join(furhat.said)


async def test_the_front_desks_settings_answer_from_its_guide(monkeypatch, tmp_path):
    class OnASaturday(datetime.datetime):
        @classmethod
        def now(cls):
            return cls(2027, 1, 2, 12)

    def reply(call):
        knows = "restrooms are behind the main staircase" in call.text
        return "Downstairs." if knows and "Saturday 10:00-17:00" in call.text else "No idea."

    monkeypatch.setattr(hours, "datetime", OnASaturday)
    async with ModelServer(INSTANT, reply=reply) as server:
        settings = load_settings(
            Path(__file__).parents[2] / "config" / "front-desk.toml",
            model={"base_url": server.url},
            attachments={"search": "words"},
            camera={"source": "none"},
            records={"dir": tmp_path},
            web={"enabled": False},
        )
        async with Controller(settings, robot=ScriptedRobot()) as controller:
            # On a busy machine, the first visit may start before the guide has been read.
            async with asyncio.timeout(25):
                while await ask(controller, "Where are the toilets?") != "Downstairs.":
                    await controller.send(NewVisit())
    assert "Where are the toilets?" in server.calls[-1].last_text


async def ask(controller, text):
    with controller.events.subscribe() as events:
        await controller.send(Hear(text=text))
        return await anext(
            event.spoken async for event in events if isinstance(event, TurnFinished)
        )
