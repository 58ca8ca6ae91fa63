"""Nothing that a visitor says is lost, and nothing unapproved is spoken."""

import asyncio
import time

import pytest

from robot_controller.concurrency import now
from robot_controller.errors import CommandError
from robot_controller.events import ReplyProposed, Speaking, StatusChanged, VisitEnded, VisitStarted
from robot_controller.memory.entries import Heard
from robot_controller.models.base import ModelError
from robot_controller.robots.base import Transcript, VoiceHeard
from tests.support.rehearsal import REPLY, ScriptedModel, ScriptedRobot, rehearsal, virtual_time

pytestmark = virtual_time


def slow_model(seconds):
    return ScriptedModel(lambda call: asyncio.sleep(seconds, REPLY))


@pytest.mark.parametrize(("partials", "pressed"), [(True, 1.0), (True, 2.2), (False, 2.2)])
async def test_a_prepared_line_lets_their_sentence_end_and_keeps_its_true_time(partials, pressed):
    async with rehearsal(robot=ScriptedRobot(partials), wizard={"mode": "manual"}) as scene:
        await scene.send("new_visit", participant="P01")
        await asyncio.sleep(3)
        speaking = asyncio.create_task(scene.robot.hear("I think it was last summer actually"))
        await asyncio.sleep(pressed)
        await scene.send("say", text="Please go on.")
        ended = await speaking
        await scene.settle()
    [turn] = scene.turns
    assert (turn.heard, turn.spoken) == ("I think it was last summer actually", "Please go on.")
    gap = scene.robot.when("sound")[0] - ended
    assert turn.timings.first_sound == pytest.approx(gap - 0.15, abs=0.01)


@pytest.mark.parametrize("mode", ["approve", "automatic"])
async def test_many_short_sentences_before_an_answer_are_all_kept_and_answered(mode):
    sentences = [f"Point {number}." for number in range(12)]
    async with rehearsal(slow_model(2 * (mode == "automatic")), wizard={"mode": mode}) as scene:
        for sentence in sentences:
            await scene.robot.hear(sentence)
            await asyncio.sleep(1.6)
        await scene.send("mode", mode="automatic")
        await scene.settle()
    assert [turn.heard for turn in scene.turns] == [" ".join(sentences)]
    assert all(f"point {number}" in scene.shown().text.lower() for number in range(12))


@pytest.mark.parametrize("command", ["end_visit", "pause", "new_visit", "stop"])
@pytest.mark.parametrize("wait", [0.2, 1.5])
async def test_an_unanswered_sentence_gets_a_turn_of_its_own(command, wait):
    async with rehearsal(slow_model(30), study={"closing": "Thank you."}) as scene:
        await scene.send("new_visit", participant="P01")
        await scene.robot.hear("where is the exit")
        await asyncio.sleep(wait)
        await scene.send(command)
        await asyncio.sleep(1)
    heard = [(turn.heard, turn.outcome) for turn in scene.turns if turn.heard]
    assert heard == [("where is the exit", "unanswered")]


async def test_a_monologue_is_whole():
    monologue = " ".join(f"word{number}" for number in range(1000))
    async with rehearsal(turns={"think_ahead": False}) as scene:
        await scene.turn(monologue)
    assert [turn.heard for turn in scene.turns] == [monologue]
    assert [entry.text for entry in scene.entries(Heard)] == [monologue]


@pytest.mark.parametrize("before", ["approve", "automatic"])
async def test_going_manual_while_the_model_thinks_gives_silence(before):
    async with rehearsal(slow_model(5), wizard={"mode": before}) as scene:
        await scene.robot.hear("Tell me about robots")
        await asyncio.sleep(1)
        await scene.send("mode", mode="manual")
        await asyncio.sleep(20)
        assert scene.robot.did("sound") == []
        await scene.send("say", text="Later.")
        await scene.settle()
    assert [(turn.heard, turn.spoken) for turn in scene.turns] == [
        ("Tell me about robots", "Later.")
    ]


async def test_approve_mode_has_no_fillers_and_a_cough_leaves_the_proposal():
    async with rehearsal(slow_model(9), wizard={"mode": "approve"}) as scene:
        await scene.turn("Tell me about robots")
        statuses = len(scene.of(StatusChanged))
        scene.robot.report(VoiceHeard())
        scene.robot.report(Transcript("", silence=0.5), 0.9)
        await asyncio.sleep(5)
        assert (len(scene.of(StatusChanged)), scene.robot.did("sound")) == (statuses, [])
        [proposed] = scene.of(ReplyProposed)
        await scene.send("approve", text="Edited.", proposal=proposed.proposal)
        await scene.settle()
    assert [(turn.spoken, turn.decision) for turn in scene.turns] == [("Edited.", "edited")]


async def test_what_was_set_for_someone_who_declines_goes_with_them():
    async with rehearsal(study={"require_consent": True}) as scene:
        await scene.send("steer", text="Be brief.", keep=True)
        await scene.send("new_visit", participant="A")
        await scene.send("note", text="walrus")
        await scene.send("note", text="walrus", key="pet")
        await scene.send("steer", text="walrus", keep=True)
        await scene.send("language", language="sv-SE")
        assert scene.status.language == "sv-SE"
        await scene.send("consent", given=False)
        await scene.send("new_visit", participant="B")
        await scene.send("consent")
        await scene.turn("Hello")
        assert (scene.status.language, scene.status.steering) == ("en-US", "Be brief.")
    assert "walrus" not in scene.shown().text


async def test_a_sentence_that_may_be_either_participants_is_asked_for_again():
    async with rehearsal() as scene:
        await scene.send("new_visit", participant="A")
        await scene.send("new_visit", participant="B")
        await scene.turn("Good morning")
    assert [(turn.heard, turn.spoken) for turn in scene.turns] == [("", "Pardon?")]


@pytest.mark.parametrize("after", [0.01, 0.1, 1])
@pytest.mark.parametrize("partials", [True, False])
async def test_a_sentence_under_way_never_goes_to_the_next_participant(partials, after):
    async with rehearsal(robot=ScriptedRobot(partials), study={"opening": "Welcome."}) as scene:
        await scene.send("new_visit", participant="A")
        await scene.settle()
        speaking = asyncio.create_task(scene.turn("walrus " * 20, pace=0.42))
        await asyncio.sleep(after)
        await scene.send("new_visit", participant="B")
        await speaking
        await scene.turn("Hello")
    second = scene.of(VisitStarted)[1].visit
    assert [turn.heard for turn in scene.turns if turn.visit == second and turn.heard] == ["Hello"]
    assert "walrus" not in scene.shown().text


@pytest.mark.parametrize("seen", [True, False])
async def test_someone_who_withdraws_consent_gets_no_new_visit(seen):
    async with rehearsal() as scene:
        scene.robot.see_people(*[1.0] * seen)
        await scene.turn("Hello")
        await scene.send("consent", given=False)
        requests = len(scene.model.replies)
        await scene.turn("I said no")
        await asyncio.sleep(60)
        assert [ended.reason for ended in scene.of(VisitEnded)] == ["withdrawn"]
        assert (len(scene.model.replies), scene.robot.listening) == (requests, False)
        scene.robot.see_people()
        await asyncio.sleep(6)
        scene.robot.see_people(next=1.0)
        await scene.settle()
        assert len(scene.of(VisitStarted)) == 1 + seen


async def test_a_pause_sends_nothing_and_stops_the_clocks():
    async with rehearsal(study={"max_seconds": 30, "closing": "Thank you."}) as scene:
        await scene.send("new_visit", participant="P01")
        await scene.robot.hear("Look at these")
        for number in range(12):
            scene.sight.show(f"thing {number}")
        await asyncio.sleep(2)
        await scene.send("pause")
        before = len(scene.model.summaries + scene.model.replies), scene.robot.did("sound")
        await asyncio.sleep(300)
        assert (
            len(scene.model.summaries + scene.model.replies),
            scene.robot.did("sound"),
        ) == before
        await scene.send("resume")
        await asyncio.sleep(10)
        assert scene.model.summaries and not scene.of(VisitEnded)
        await asyncio.sleep(40)
        assert scene.of(VisitEnded)[0].reason == "limit"


async def test_a_restart_keeps_the_controls_and_waits_for_the_operator():
    async with rehearsal() as scene:
        await scene.send("new_visit", participant="P01")
        await scene.send("mode", mode="approve")
        await scene.send("microphone", microphone="closed")
        await scene.send("pause")
        await asyncio.sleep(1)
    async with rehearsal() as scene:
        status = scene.status
        assert (status.state, status.mode, status.microphone) == ("paused", "approve", "closed")
        await scene.send("resume")
        await scene.send("microphone", microphone="automatic")
        scene.robot.see_people(1.0)
        await scene.turn("As I was saying")
        assert (scene.of(VisitStarted), scene.status.cut_off) == ([], "P01")
        await scene.send("new_visit", participant="P01")
        assert scene.status.cut_off is None


async def test_a_cut_visit_is_remembered_until_it_is_taken_up_or_given_up():
    study = {"require_consent": True}
    async with rehearsal(study=study) as scene:
        await scene.send("new_visit", participant="P01")
        await scene.send("consent")
        await asyncio.sleep(1)
    for _ in range(2):
        async with rehearsal(study=study) as scene:
            assert scene.status.cut_off == "P01"
            await scene.send("new_visit", participant="P01")
            await asyncio.sleep(1)
    async with rehearsal(study=study) as scene:
        await scene.send("new_visit", participant="P02")
        assert scene.status.cut_off is None


async def test_naming_a_participant_twice_or_with_a_space_starts_one_visit():
    async with rehearsal() as scene:
        await scene.send("new_visit", participant="P01 ")
        await asyncio.sleep(0.2)
        await scene.send("new_visit", participant="P01")
    assert [started.participant for started in scene.of(VisitStarted)] == ["P01"]


async def test_summaries_go_on_after_a_partial_that_came_to_nothing():
    async with rehearsal() as scene:
        await scene.turn("Hello")
        await scene.turn("uh", final="")
        for number in range(12):
            scene.sight.show(f"thing {number}")
        await asyncio.sleep(3)
        assert scene.model.summaries


async def test_a_one_off_steer_adds_to_a_kept_one():
    async with rehearsal() as scene:
        await scene.send("steer", text="Rhyme always.", keep=True)
        await scene.send("steer", text="Mention walruses.")
        await scene.turn("Hello")
        await scene.turn("Go on")
    found = [("Rhyme" in scene.shown(n).text, "walruses" in scene.shown(n).text) for n in (0, 1)]
    assert found == [(True, True), (True, False)]


async def test_while_the_robot_is_off_nothing_is_claimed_and_the_opening_waits():
    study = {"opening": "Welcome.", "max_seconds": 60}
    async with rehearsal(robot=ScriptedRobot(connected=False), study=study) as scene:
        await scene.send("new_visit", participant="P01")
        await asyncio.sleep(120)
        with pytest.raises(CommandError, match="not connected"):
            await scene.send("gesture", name="Nod")
        assert (scene.status.state, scene.of(Speaking), scene.turns) == ("waiting", [], [])
        scene.robot.connect()
        await scene.settle()
        assert ([turn.spoken for turn in scene.turns], scene.of(VisitEnded)) == (["Welcome."], [])


async def test_only_answered_turns_count_towards_the_limit():
    model = ScriptedModel(lambda call: [ModelError("unavailable", "It is down.")])
    async with rehearsal(model, study={"max_turns": 2}) as scene:
        await scene.send("new_visit", participant="P01")
        for _ in range(8):
            await scene.turn("Hello")
        model.reply = lambda call: "Hello."
        await scene.turn("Are you back")
        assert not scene.of(VisitEnded)
        await scene.turn("Good")
        assert scene.of(VisitEnded)[0].reason == "limit"


async def test_a_jump_of_the_wall_clock_ends_no_visit(monkeypatch):
    async with rehearsal(study={"max_seconds": 60}) as scene:
        began = now()
        await scene.send("new_visit", participant="P01")
        next_year = time.time() + 365 * 86400
        monkeypatch.setattr(time, "time", lambda: next_year)
        await asyncio.sleep(70)
    assert scene.of(VisitEnded)[0].seconds == pytest.approx(60, abs=1)
    assert now() - began > 60


async def test_a_closing_line_that_a_pause_cuts_short_is_said_after_it():
    closing = "Thank you, please fetch the experimenter now."
    async with rehearsal(study={"max_seconds": 5, "closing": closing}) as scene:
        await scene.send("new_visit", participant="P01")
        while not scene.of(Speaking):
            await asyncio.sleep(0.1)
        await scene.send("pause")
        await asyncio.sleep(60)
        await scene.send("resume")
        await scene.settle()
        assert (scene.turns[-1].spoken, scene.of(VisitEnded)[0].reason) == (closing, "limit")
