"""The robot without its protocols, under virtual time."""

import asyncio

import pytest
from pytest import approx

from robot_controller.concurrency import now
from robot_controller.simulator.core import Core
from robot_controller.simulator.ears import Listen
from robot_controller.simulator.mouth import Speech
from robot_controller.simulator.profile import SLOW_SYNTHESIS, Quirk, Timing
from robot_controller.simulator.room import Visitor
from robot_controller.simulator.visitor import VisitorVoice

pytestmark = pytest.mark.looptime


def offline(timing=None, quirks=(), seed=0):
    """A robot, and the visitor who speaks to it."""
    robot = Core(timing or Timing(), set(quirks), virtual=False, seed=seed)
    return robot, VisitorVoice(robot, seed)


def listen(robot, end_silence=0.7):
    reports = []

    def report(kind, text):
        reports.append((now(), kind, text))

    robot.ears.open(Listen(report, end_silence, no_speech=None, closes_after_speech=False))
    return reports


def say(robot, text):
    robot.mouth.say(Speech(text, lambda *_: None), abort=False)


def finals(reports):
    return [text for _, kind, text in reports if kind == "final"]


@pytest.mark.parametrize("speed", [1, 10])
async def test_recognition_keeps_the_profiles_times_without_drift(speed):
    robot, visitor = offline(timing=Timing(speed=speed))
    reports, start = listen(robot), now()
    spoken = await visitor.speak("word " * 300)
    await asyncio.sleep(5)
    starts = (start, *spoken.word_ends[:-1])
    lengths = [(end - at) * speed for at, end in zip(starts, spoken.word_ends, strict=True)]
    assert 0.22 <= min(lengths) < max(lengths) <= 0.42
    partials = [at for at, kind, _ in reports if kind == "partial"]
    assert partials == approx([end + 0.15 / speed for end in spoken.word_ends], abs=1e-4)
    [final] = [at for at, kind, _ in reports if kind == "final"]
    assert final == approx(spoken.ended_at + 0.85 / speed, abs=1e-4)


async def test_the_seed_sets_the_visitors_pace():
    async def seconds(seed):
        _, visitor = offline(seed=seed)
        start = now()
        return round((await visitor.speak("one two three")).ended_at - start, 4)

    assert await seconds(1) == await seconds(1) != await seconds(2)


@pytest.mark.parametrize(("end_silence", "heard"), [(0.7, ["So", "yes"]), (1.0, ["So yes"])])
async def test_a_hesitation_longer_than_the_end_silence_splits_the_speech(end_silence, heard):
    robot, visitor = offline()
    reports = listen(robot, end_silence)
    await visitor.speak("So ... yes")
    await asyncio.sleep(5)
    assert finals(reports) == heard


async def test_a_pause_of_a_given_length_and_speech_without_words():
    robot, visitor = offline()
    reports = listen(robot)
    spoken = await visitor.speak("the ...2.5 hat", word_seconds=0.3)
    await asyncio.sleep(2)
    await visitor.mumble()
    await asyncio.sleep(2)
    assert spoken.word_ends[1] - spoken.word_ends[0] == approx(2.8)
    assert finals(reports) == ["the", "hat", ""]


async def test_partials_can_differ_from_the_final():
    robot, visitor = offline()
    reports = listen(robot)
    await visitor.speak("I am 25.", heard_as="i am twenty five")
    await asyncio.sleep(2)
    assert [text for _, _, text in reports[-2:]] == ["i am twenty five", "I am 25."]


async def test_finals_are_revised_and_speakers_mistaken_at_the_profiles_rates():
    robot, visitor = offline(quirks=[Quirk.REVISED_FINALS, Quirk.UNRELIABLE_SPEAKING])
    robot.room.set_people((Visitor("a"), Visitor("b", 2)))
    reports, partials, speakers = listen(robot), [], []

    def note_speaker(_):
        speakers.extend(each.id for each in robot.room.tracked() if each.speaking)

    for _ in range(400):
        await visitor.speak("25.", on_word=note_speaker)
        await asyncio.sleep(1)
        partials.append(reports[-2][2])
    assert set(finals(reports)) == {"25."}
    assert partials.count("twenty five") / 400 == approx(1 / 8, abs=0.04)
    assert partials.count("marble") / 400 == approx(1 / 16, abs=0.03)
    assert speakers.count("b") / 400 == approx(1 / 10, abs=0.04)


@pytest.mark.parametrize(("quirks", "second"), [([], 3.7), ([Quirk.SYNTHESISES_AHEAD], 2.6)])
async def test_a_slow_voice_with_and_without_synthesis_ahead(quirks, second):
    robot, _ = offline(timing=Timing(synthesis=SLOW_SYNTHESIS), quirks=quirks)
    start = now()
    say(robot, "One two three four five.")
    say(robot, "Six.")
    await asyncio.sleep(5)
    sounds = [a.at - start for a in robot.log.recent if a.kind == "sound_started"]
    assert sounds == approx([1.1, second], abs=1e-4)


async def test_words_before_the_listen_are_lost():
    robot, visitor = offline()
    speaking = asyncio.create_task(visitor.speak("one two three", word_seconds=1))
    await asyncio.sleep(1.2)
    reports = listen(robot)
    assert (await speaking).lost == ("one",)
    await asyncio.sleep(5)
    assert finals(reports) == ["two three"]


async def test_new_text_is_synthesised_and_a_repeat_is_not():
    robot, _ = offline()
    start = now()
    for text in ("Hello there.", "Hello there.", "Bye."):
        say(robot, text)
    await asyncio.sleep(5)
    sounds = [a.at - start for a in robot.log.recent if a.kind == "sound_started"]
    assert sounds == approx([0.3, 0.9, 1.8], abs=1e-4)


@pytest.mark.parametrize(
    ("quirks", "heard"),
    [([], []), ([Quirk.ECHO], ["A red hat."]), ([Quirk.ECHO, Quirk.NO_BARGE_IN], ["A red hat."])],
)
async def test_echo(quirks, heard):
    robot, _ = offline(quirks=quirks)
    reports = listen(robot)
    say(robot, "A red hat.")
    await asyncio.sleep(5)
    assert finals(reports) == heard


async def test_users_linger_and_their_ids_flicker():
    robot, _ = offline(quirks=[Quirk.LINGERING_USERS, Quirk.FLICKERING_IDS])

    async def ids_after(seconds):
        await asyncio.sleep(seconds)
        return [user.id for user in robot.room.tracked()]

    robot.room.set_people((Visitor(),))
    assert [await ids_after(s) for s in (1, 5.5, 1)] == [["user-1"], [], ["user-101"]]
    robot.room.set_people(())
    assert [len(await ids_after(s)) for s in (2, 1)] == [1, 0]


async def test_a_frozen_camera_repeats_and_a_dead_one_sends_nothing():
    robot, _ = offline()
    frames = []
    for state in ("live", "frozen", "dead", "live"):
        robot.room.camera, robot.room.view = state, str(len(frames)).encode()
        frames.append(robot.room.frame())
    assert frames == [b"0", b"0", None, b"3"]
