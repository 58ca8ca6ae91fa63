"""The robot without its protocols, under virtual time."""

import asyncio

import pytest
from pytest import approx

from robot_controller.concurrency import now
from robot_controller.simulator.ears import Listen
from robot_controller.simulator.furhat import Quirk, SimulatedFurhat, Timing, Visitor
from robot_controller.simulator.mouth import Speech

pytestmark = pytest.mark.looptime


def offline(**options):
    return SimulatedFurhat(realtime_port=None, remote_port=None, feed_port=None, **options)


def listen(robot, end_silence=0.7):
    reports = []

    def report(kind, text):
        reports.append((now(), kind, text))

    robot._core.ears.open(Listen(report, end_silence, no_speech=None, closes_after_speech=False))
    return reports


def say(robot, text):
    robot._core.mouth.say(Speech(text, lambda *_: None), abort=False)


def finals(reports):
    return [text for _, kind, text in reports if kind == "final"]


@pytest.mark.parametrize("speed", [1, 10])
async def test_recognition_keeps_the_profiles_times_without_drift(speed):
    async with offline(timing=Timing(speed=speed)) as robot:
        reports, start = listen(robot), now()
        spoken = await robot.speak("word " * 300)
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
        async with offline(seed=seed) as robot:
            start = now()
            return round((await robot.speak("one two three")).ended_at - start, 4)

    assert await seconds(1) == await seconds(1) != await seconds(2)


@pytest.mark.parametrize(("end_silence", "heard"), [(0.7, ["So", "yes"]), (1.0, ["So yes"])])
async def test_a_hesitation_longer_than_the_end_silence_splits_the_speech(end_silence, heard):
    async with offline() as robot:
        reports = listen(robot, end_silence)
        await robot.speak("So ... yes")
        await asyncio.sleep(5)
        assert finals(reports) == heard


async def test_words_before_the_listen_are_lost():
    async with offline() as robot:
        speaking = asyncio.create_task(robot.speak("one two three", word_seconds=1))
        await asyncio.sleep(1.2)
        reports = listen(robot)
        assert (await speaking).lost == ("one",)
        await asyncio.sleep(5)
        assert finals(reports) == ["two three"]


async def test_new_text_is_synthesised_and_a_repeat_is_not():
    async with offline() as robot:
        start = now()
        for text in ("Hello there.", "Hello there.", "Bye."):
            say(robot, text)
        await asyncio.sleep(5)
        sounds = [a.at - start for a in robot.actions if a.kind == "sound_started"]
        assert sounds == approx([0.3, 0.9, 1.8], abs=1e-4)


@pytest.mark.parametrize(
    ("quirks", "heard"),
    [([], []), ([Quirk.ECHO], ["A red hat."]), ([Quirk.ECHO, Quirk.NO_BARGE_IN], ["A red hat."])],
)
async def test_echo(quirks, heard):
    async with offline(quirks=quirks) as robot:
        reports = listen(robot)
        say(robot, "A red hat.")
        await asyncio.sleep(5)
        assert finals(reports) == heard


async def test_users_linger_and_their_ids_flicker():
    async with offline(quirks=[Quirk.LINGERING_USERS, Quirk.FLICKERING_IDS]) as robot:

        async def ids_after(seconds):
            await asyncio.sleep(seconds)
            return [user.id for user in robot._core.room.tracked()]

        robot.set_people(Visitor())
        assert [await ids_after(s) for s in (1, 5.5, 1)] == [["user-1"], [], ["user-101"]]
        robot.set_people()
        assert [len(await ids_after(s)) for s in (2, 1)] == [1, 0]


async def test_a_frozen_camera_repeats_and_a_dead_one_sends_nothing():
    async with offline() as robot:
        frames = []
        for state in ("live", "frozen", "dead", "live"):
            robot.set_camera(state)
            robot.show(str(len(frames)).encode())
            frames.append(robot._core.room.frame())
        assert frames == [b"0", b"0", None, b"3"]
