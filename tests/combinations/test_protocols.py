"""A study's phases together with tools, approval, consent, sound records and each voice."""

import asyncio
import wave
from pathlib import Path

import pytest

from robot_controller.events import ReplyProposed, ToolCalled, VisitEnded
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.running import until
from tests.support.together import (
    BOOKED,
    HOLD_ON,
    THANKS,
    VOICES,
    Bookings,
    over_sockets,
    recorded,
    together,
)

pytestmark = over_sockets
each_voice = pytest.mark.parametrize("voice", VOICES)

WELCOME, FIRST, SECOND = "Welcome to our desk.", "Where do you live?", "What is your job?"
ASKING = "Please book the tour"
APPROVE = {"mode": "approve"}


def protocol(**limit):
    return [
        {"name": "desk", "say": WELCOME, **limit},
        {"name": "interview", "questions": [FIRST, SECOND], "tools": []},
    ]


def study(bookings, voice, phases=None, **sections):
    return together(bookings.reply, voice, [bookings.book], phases=phases or protocol(), **sections)


@each_voice
async def test_next_drops_a_proposed_call_for_a_phase_without_tools(voice):
    async with study(bookings := Bookings(), voice, wizard=APPROVE) as room:
        await room.begin()
        await room.exchange(ASKING)
        assert room.of(ReplyProposed)[-1].calls
        await room.send("next")
        await room.settle()
        assert room.status.state == "listening"
        await room.exchange(ASKING)
        await room.send("approve")
        await room.settle()
        assert room.aloud == f"{WELCOME} {FIRST} {THANKS} {SECOND}"
    assert not bookings.made


@each_voice
async def test_an_approved_call_that_outlasts_its_phase_is_recorded_and_remembered(voice):
    async with study(bookings := Bookings(6), voice, wizard=APPROVE) as room:
        await room.begin()
        await room.exchange(ASKING)
        await room.send("approve")
        await asyncio.sleep(2)
        await room.send("next")
        await asyncio.sleep(8)
        assert room.aloud == f"{WELCOME} {FIRST}"
        await room.exchange("In a small town")
        assert "ticket 417" in room.model.replies[-1].text
    assert bookings.made == 1
    assert [line["result"] for line in recorded("tool")] == ["ticket 417"]


@each_voice
@pytest.mark.parametrize("limit", [{"turns": 1}, {"seconds": 6}], ids=str)
async def test_a_phase_that_ends_on_a_call_first_tells_its_approved_result(voice, limit):
    async with study(bookings := Bookings(6), voice, protocol(**limit), wizard=APPROVE) as room:
        await room.begin()
        await room.exchange(ASKING)
        await room.send("approve")
        await until(lambda: len(room.of(ReplyProposed)) == 2)
        assert room.aloud == WELCOME
        await room.send("approve")
        await until(lambda: room.aloud.endswith(FIRST))
        assert room.aloud == f"{WELCOME} {HOLD_ON} {BOOKED} {FIRST}"
    assert bookings.made == 1


@each_voice
async def test_a_result_waits_for_approval_if_the_mode_changes_during_the_call(voice):
    async with study(bookings := Bookings(6), voice) as room:
        await room.begin()
        await room.speak(ASKING)
        await until(lambda: bookings.made)
        await room.send("mode", mode="approve")
        await asyncio.sleep(10)
        assert BOOKED not in room.aloud
    assert bookings.made == len(recorded("tool")) == 1


@each_voice
async def test_withdrawing_during_a_call_ends_the_sound_record_and_leaves_nothing_behind(voice):
    sections = {"records": {"audio": True}, "study": {"require_consent": True}}
    async with study(bookings := Bookings(6), voice, **sections) as room:
        await room.begin()
        await room.send("consent", given=True)
        await room.settle()
        await room.speak(ASKING)
        await until(lambda: bookings.made)
        await room.send("consent", given=False)
        requests = len(room.model.replies)
        await room.begin("P2")
        await room.furhat.speak("Not for the record")
        assert len(room.model.replies) == requests
        await room.send("consent", given=True)
        await asyncio.sleep(7)
        await room.send("next")
        await room.settle()
        await room.exchange("In a small town")
        ended = room.of(VisitEnded)[0]
        assert ended.reason == "withdrawn" and BOOKED not in room.aloud
        assert not any("417" in call.text for call in room.model.replies)
    (theirs,), (next_one,) = (Path("records").glob(f"*/{id}-*/*.wav") for id in ("P1", "P2"))
    with wave.open(str(theirs)) as sound:
        assert sound.getnframes() / sound.getframerate() == pytest.approx(ended.seconds, abs=0.5)
    kept = next_one.with_suffix(".jsonl").read_text()
    assert "ticket" not in kept and "for the record" not in kept


@each_voice
async def test_a_pause_during_a_call_holds_the_voice_the_model_and_the_phases_clock(voice):
    async with study(bookings := Bookings(), voice, protocol(seconds=20)) as room:
        await room.begin()
        await room.speak(ASKING)
        await until(lambda: bookings.made)
        await room.send("pause")
        await asyncio.sleep(0.5)
        before = room.aloud, len(room.model.replies)
        await asyncio.sleep(25)
        assert (room.aloud, len(room.model.replies)) == before
        await room.send("resume")
        await room.settle()
        assert room.status.position.phase == "desk"
        await until(lambda: room.aloud.endswith(FIRST))
        assert bookings.made == len(room.of(ToolCalled)) == 1


@each_voice
@pytest.mark.parametrize("cause", ["pause", "reboot"])
async def test_a_question_that_is_cut_off_is_asked_again(voice, cause):
    async with study(Bookings(), voice) as room:
        await room.begin()
        await room.send("next")
        await until(lambda: room.furhat.speaking)
        await asyncio.sleep(0.4)
        if cause == "pause":
            await room.send("pause")
            await asyncio.sleep(3)
            await room.send("resume")
        else:
            await room.furhat.reboot(3)
        await asyncio.sleep(8)
        assert room.aloud.count(FIRST) == 1
        await room.exchange("In a small town")
        assert room.aloud.endswith(f"{FIRST} {THANKS} {SECOND}")


@each_voice
async def test_a_reboot_during_a_call_neither_repeats_it_nor_loses_its_result(voice):
    async with study(bookings := Bookings(4), voice, protocol(turns=1)) as room:
        await room.begin()
        await room.speak(ASKING)
        await until(lambda: bookings.made)
        await room.furhat.reboot(6)
        await until(lambda: room.furhat.listening)
        await room.settle()
        await room.exchange("Did that work out")
        assert "ticket 417" in room.model.replies[-1].text
        assert FIRST in room.aloud
    assert bookings.made == 1


@each_voice
async def test_a_restart_over_a_waiting_proposal_resumes_at_its_question_in_its_mode(voice):
    async with SimulatedFurhat(remote_port=None, feed_port=None) as furhat:
        async with study(Bookings(), voice, furhat=furhat) as room:
            await room.begin()
            await room.send("next")
            await room.settle()
            await room.exchange("In a small town")
            await room.send("mode", mode="approve")
            await room.exchange("I mend old clocks")
        async with study(bookings := Bookings(), voice, furhat=furhat) as room:
            assert room.status.cut_off == "P1"
            await room.begin(session="resume")
            await room.exchange(ASKING)
            assert (room.aloud, room.status.state) == (SECOND, "approval")
            assert all(each in room.model.replies[-1].text for each in ("small town", "clocks"))
            await room.send("approve")
            await room.settle()
            assert room.of(VisitEnded) and not bookings.made
    assert len(recorded("start")) == len(recorded("end")) == 2
