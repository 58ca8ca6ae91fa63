"""A front desk's groups, guide and languages, together with tools, faults and each voice."""

import asyncio
from pathlib import Path

import pytest

from robot_controller.events import ReplyProposed, VisitStarted
from robot_controller.simulator.furhat import STREAMED, Visitor
from tests.support.running import until
from tests.support.together import BOOKED, THANKS, VOICES, Bookings, over_sockets, together

pytestmark = over_sockets
each_voice = pytest.mark.parametrize("voice", VOICES)

PAIR = Visitor("ann", 1.0, angle=-16), Visitor("bo", 1.1, angle=16)
LONG = "The whale hall is upstairs. Take the lift by those stairs. It opens at ten every day."
NO_TOPIC = "Plain words about nothing much fill this page up. " * 60


async def arrive(room, *people):
    room.furhat.set_people(*people)
    await asyncio.sleep(2)
    await room.settle()


async def drop(furhat, how):
    if how == "reboot":
        await furhat.reboot(0.5)
    elif how == "closed":
        await furhat.close_connections()
    else:
        furhat.unplug()
        await asyncio.sleep(0.5)
        await furhat.switch_on()


@pytest.mark.parametrize("voice", VOICES[1:])
@pytest.mark.parametrize("how", ["reboot", "closed", "half-open"])
async def test_a_pair_gets_streamed_answers_again_after_a_drop_in_mid_stream(voice, how):
    async with together(lambda call: LONG, voice) as room:
        await arrive(room, *PAIR)
        await room.speak("Where is the whale hall", who="ann")
        await until(lambda: room.furhat.speaking)
        await asyncio.sleep(1)
        await drop(room.furhat, how)
        await asyncio.sleep(8)
        sounds = len(room.furhat.did("sound_started"))
        await room.exchange("And when does it open", who="bo")
        assert set(room.furhat.did("sound_started")[sounds:]) == {STREAMED}
        assert room.aloud.endswith(LONG) and room.turns[-1].spoken == LONG
        cut, whole = (turn for turn in room.turns if turn.heard)
        assert cut.spoken.startswith("The whale hall")
        assert whole.speaker and (whole.speaker != cut.speaker or whole.visit != cut.visit)


@each_voice
async def test_one_of_a_pair_talks_over_the_answer_to_the_other(voice):
    async with together(lambda call: LONG, voice, turns={"interruptions": True}) as room:
        await arrive(room, *PAIR)
        await room.speak("Where is the whale hall", who="ann")
        await until(lambda: room.furhat.speaking)
        await room.furhat.cough()
        await asyncio.sleep(1.5)
        assert room.furhat.speaking
        await room.furhat.speak("Sorry we need a toilet first", who="bo")
        await room.settle()
        cut, whole = (turn for turn in room.turns if turn.heard)
        assert (cut.outcome, whole.outcome) == ("interrupted", "spoken")
        assert {cut.speaker, whole.speaker} == {"Visitor 1", "Visitor 2"}
        assert LONG.startswith(cut.spoken) and "ten" not in cut.spoken


@each_voice
async def test_the_next_visitor_hears_nothing_of_a_call_that_the_last_one_left(voice):
    bookings = Bookings(8)
    async with together(bookings.reply, voice, [bookings.book]) as room:
        await arrive(room, Visitor("ann", 1.0, angle=-30))
        await room.speak("Please book the tour")
        await until(lambda: bookings.made)
        await arrive(room, Visitor("bo", 1.0, angle=30))
        await asyncio.sleep(8)
        await room.send("hear", text="Hello there")
        await room.settle()
        assert len(room.of(VisitStarted)) == 2 and BOOKED not in room.aloud
        assert room.aloud.endswith(THANKS) and "417" not in room.model.replies[-1].text


@each_voice
@pytest.mark.parametrize("noise", ["cough", "far talk", "mm-hm"])
async def test_noise_during_a_call_does_not_cost_its_answer(voice, noise):
    bookings = Bookings(5)
    async with together(bookings.reply, voice, [bookings.book]) as room:
        await arrive(room, PAIR[0], Visitor("far", 4.5, angle=40, turned=80))
        await room.speak("Please book the tour", who="ann")
        await until(lambda: bookings.made)
        await asyncio.sleep(2)
        if noise == "cough":
            await room.furhat.cough()
        elif noise == "mm-hm":
            await room.furhat.speak("Mm-hm", who="ann")
        else:
            await room.furhat.speak("The bus leaves soon", who="far")
        await room.settle()
        assert room.aloud.endswith(BOOKED) and bookings.made == 1
        assert not any("bus leaves" in call.text for call in room.model.replies)


@each_voice
async def test_the_guide_is_searched_across_a_switch_of_language_and_for_the_next_visitor(voice):
    pages = [NO_TOPIC] * 20
    pages[7], pages[15] = "Vasa is in hall nine.", "The planetarium is on the roof."
    Path("guide.md").write_text("\f".join(f"{page} {NO_TOPIC}" for page in pages))

    def reply(call):
        facts = [fact for fact in ("hall nine", "the roof") if fact in call.text]
        return f"{'Svar' if 'Swedish' in call.text else 'Answer'} {' and '.join(facts)}."

    sections = {
        "attachments": {"files": ["guide.md"], "search": "words"},
        "visits": {"languages": ["sv-SE"]},
    }
    async with together(reply, voice, **sections) as room:
        await room.has_read("Hello")
        await arrive(room, *PAIR)
        await room.exchange("Var kan jag hitta skeppet Vasa i dag", who="bo", language="sv-SE")
        assert room.aloud.endswith("Svar hall nine.") and room.status.language == "sv-SE"
        room.furhat.set_people()
        await until(lambda: not room.status.visit)
        await arrive(room, Visitor("cy", 1.0))
        await room.exchange("Where can I find the planetarium")
        assert room.aloud.endswith("Answer the roof.") and room.status.language == "en-US"


@pytest.mark.parametrize("voice", VOICES[:2])
async def test_a_blocked_word_after_a_call_is_not_spoken(voice):
    bookings = Bookings(1)

    def reply(call):
        return "It is booked. The darn thing was full." * bool(call.request.rounds) or (
            bookings.reply(call)
        )

    async with together(reply, voice, [bookings.book], manners={"blocked": ["darn"]}) as room:
        await arrive(room, PAIR[0])
        await room.exchange("Please book the tour")
        assert "It is booked." in room.aloud and "darn" not in room.aloud


@each_voice
async def test_a_proposed_call_outlasts_a_dropped_connection_and_runs_once(voice):
    bookings = Bookings(1)
    async with together(bookings.reply, voice, [bookings.book], wizard={"mode": "approve"}) as room:
        await room.begin()
        await room.exchange("Please book the tour")
        await room.furhat.close_connections()
        await asyncio.sleep(3)
        await room.send("approve", proposal=room.of(ReplyProposed)[-1].proposal)
        await room.settle()
        await room.send("approve")
        await room.settle()
        assert room.aloud.endswith(BOOKED) and bookings.made == 1
