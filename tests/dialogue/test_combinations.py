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
from robot_controller.errors import CommandError
from robot_controller.events import EventBus, TurnFinished, VisitEnded
from robot_controller.models.base import ToolCall
from robot_controller.robots.furhat import Furhat
from robot_controller.simulator.furhat import SimulatedFurhat, Visitor
from tests.support.model_server import INSTANT, ModelServer
from tests.support.rehearsal import Clothes, ScriptedModel, ScriptedRobot, rehearsal
from tests.support.running import until

over_sockets = pytest.mark.looptime(noop_cycles=2)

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
    await answer_at_once(furhat, scene, text, **how)


async def answer_at_once(furhat, scene, text, **how):
    await furhat.speak(text, **how)
    await scene.settle()


def thank_in_their_language(call):
    return "Tack." if "Swedish" in call.text else "Thanks."


def heard(scene):
    return [turn.heard for turn in scene.turns if turn.heard]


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
@pytest.mark.parametrize("after", [0, 0.1, 0.2, 0.3, 0.4, 0.5])
async def test_push_to_talk_just_after_a_line_does_not_take_its_echo_for_an_answer(after):
    async with wired(quirks=["echo"], wizard={"mode": "manual"}) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await scene.send("microphone", microphone="closed")
        await scene.send("say", text="Please go on.")
        await until(lambda: furhat.said)
        await asyncio.sleep(after)
        await scene.send("microphone", microphone="open")
        await asyncio.sleep(3)
    assert heard(scene) == []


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


@over_sockets
@pytest.mark.parametrize("stopped", [False, True])
async def test_a_tool_that_is_still_running_is_not_started_again_by_the_next_turn(stopped):
    turns = {"interruptions": True}
    async with wired(**booking(booked := [], 8), turns=turns) as (furhat, scene):
        await furhat.speak("Book a tour")
        await asyncio.sleep(2.5)
        if stopped:
            await scene.send("stop")
        await answer_at_once(furhat, scene, "Thanks so much")
    assert booked == ["tour"]
    assert "still running" in scene.shown().text


@over_sockets
async def test_a_one_word_answer_is_heard_behind_the_robots_echo():
    async with wired(quirks=["echo"], study={"opening": "Which season is best?"}) as (
        furhat,
        scene,
    ):
        await scene.send("new_visit", participant="P1")
        await answer(furhat, scene, "Winter")
    assert heard(scene) == ["Winter"]


@over_sockets
async def test_an_arrival_does_not_cut_off_an_announcement():
    line = "The museum closes in ten minutes, so please make your way out."
    async with wired() as (furhat, scene):
        await scene.send("say", text=line)
        await asyncio.sleep(1)
        furhat.set_people(Visitor("a", 1.2))
        await asyncio.sleep(10)
    assert furhat.said == [line, THANKS]


@over_sockets
async def test_a_departure_does_not_cut_off_an_operators_line():
    line = "The museum closes in ten minutes, so please make your way out."
    async with wired() as (furhat, scene):
        furhat.set_people(Visitor("a", 1.2))
        await scene.settle()
        furhat.set_people()
        await asyncio.sleep(4)
        await scene.send("say", text=line)
        await scene.settle()
        assert [ended.reason for ended in scene.of(VisitEnded)] == ["left"]
    assert furhat.said == [THANKS, line]


@over_sockets
async def test_an_id_that_flickers_after_a_goodbye_does_not_cut_off_the_answer():
    directions = "You are welcome. The lift is on your left, behind the stairs."
    async with wired(lambda call: directions, visits={"greet": False}) as (furhat, scene):
        furhat.set_people(Visitor("a", 1.0))
        await furhat.speak("...1 Where is the lift thanks bye")
        await until(lambda: furhat.speaking)
        furhat.set_people(Visitor("b", 1.0))
        await scene.settle()
    assert [turn.spoken for turn in scene.turns] == [directions]


@over_sockets
async def test_a_question_that_runs_into_a_far_strangers_talk_is_asked_for_again():
    async with wired() as (furhat, scene):
        furhat.set_people(Visitor("a", 1.0), Visitor("far", 5.0, 30))
        await scene.settle()
        await furhat.speak("Where are the toilets", who="a")
        await answer_at_once(furhat, scene, "gossip " * 12, who="far")
    assert (heard(scene), furhat.said) == ([], [THANKS, "Pardon?"])


@over_sockets
async def test_someone_who_crosses_in_front_of_a_visitor_does_not_end_their_visit():
    async with wired() as (furhat, scene):
        furhat.set_people(visitor := Visitor("a", 1.6))
        await answer(furhat, scene, "I like whales")
        for angle in (-50, -25, 0, 25, 50):
            furhat.set_people(visitor, Visitor("passing", 0.9, angle))
            await asyncio.sleep(0.25)
        furhat.set_people(visitor)
        await answer(furhat, scene, "Where are they")
    assert "I like whales" in scene.shown().text


@over_sockets
async def test_a_long_pause_ends_the_visit_of_someone_who_was_never_seen():
    async with wired() as (furhat, scene):
        await answer(furhat, scene, "My name is Zelda")
        await scene.send("pause")
        await asyncio.sleep(100)
        await scene.send("resume")
        await answer(furhat, scene, "Hello there")
    assert heard(scene) == ["My name is Zelda", "Hello there"]
    assert "Zelda" not in scene.shown().text


@over_sockets
async def test_withdrawn_consent_holds_for_someone_who_steps_back_but_not_for_the_next():
    async with wired() as (furhat, scene):
        scene.sight.clothes = {"refuser": "red", "next": "blue"}
        furhat.set_people(Visitor("refuser", 1.9))
        await scene.settle()
        await scene.send("consent", given=False)
        for distance in (2.2, 1.9):
            furhat.set_people(Visitor("refuser", distance))
            await asyncio.sleep(2)
        await answer_at_once(furhat, scene, "As I was saying")
        furhat.set_people(Visitor("next", 1.0))
        await asyncio.sleep(6)
        await answer(furhat, scene, "Hello there")
    assert heard(scene) == ["Hello there"]


@over_sockets
async def test_a_fixed_line_cannot_be_regenerated_into_a_tool_call_that_nobody_saw():
    async with wired(**booking(booked := [], 0), wizard={"mode": "approve"}) as (furhat, scene):
        await scene.send("new_visit")
        await furhat.mumble()
        await scene.settle()
        with pytest.raises(CommandError, match="fixed line"):
            await scene.send("regenerate")
        await scene.send("approve")
        await scene.settle()
    assert (booked, furhat.said) == ([], ["Pardon?"])


@over_sockets
async def test_a_language_switch_replaces_a_waiting_proposal():
    async with wired(thank_in_their_language, wizard={"mode": "approve"}) as (furhat, scene):
        await answer(furhat, scene, "I am a baker")
        await scene.send("language", language="sv-SE")
        await scene.settle()
        await scene.send("approve")
        await scene.settle()
    assert [(turn.spoken, turn.language) for turn in scene.turns] == [("Tack.", "sv-SE")]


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
