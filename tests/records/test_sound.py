import asyncio
import random
import re
import wave
from array import array
from pathlib import Path
from urllib.parse import unquote

import pytest

from robot_controller import events
from robot_controller.concurrency import Channel
from robot_controller.records import sound
from robot_controller.records.sound import SAMPLE_RATE, Aligner, write_wav
from robot_controller.robots.base import Sound
from tests.support.running import until
from tests.support.visits import cli, publish, recording, report, started, status, turn

RECORDS = Path("records")
PIECE = SAMPLE_RATE // 10


def piece(number):
    """A tenth of a second, whose samples tell which it is and on which channel."""
    return Sound(array("h", [number] * PIECE).tobytes(), array("h", [-number] * PIECE).tobytes())


def channels(path):
    with wave.open(str(path)) as file:
        assert (file.getnchannels(), file.getframerate()) == (2, SAMPLE_RATE)
        samples = array("h", file.readframes(file.getnframes()))
    return samples[0::2], samples[1::2]


class Microphone:
    def __init__(self):
        self.readers = self.read = 0
        self.sounds = Channel(100)

    async def __call__(self, sample_rate):
        self.readers += 1
        try:
            async for each in self.sounds:
                yield each
                self.read += 1
        finally:
            self.readers -= 1

    async def hear(self, number):
        await until(lambda: self.readers)
        await asyncio.sleep(0.1)  # As long as the sound lasts.
        before = self.read
        self.sounds.put(piece(number))
        await until(lambda: self.read > before)


@pytest.mark.parametrize("drift", [0, 0.002, -0.002])
@pytest.mark.parametrize("seed", range(3))
def test_sound_keeps_its_place_through_jitter_stalls_outages_and_drift(seed, drift):
    chance, aligner, path = random.Random(seed), Aligner(), Path("s.wav")
    began, arrival, stalled_until, away_until = {}, 0.0, 0.0, 0.0
    for number in range(1, 1200):
        ended = 0.4 + number * 0.1 * (1 + drift)
        # Where a stall meets an outage, nothing tells which part of the delay is which.
        is_calm = max(stalled_until, away_until) < ended - 3 and number < 1100
        if is_calm and chance.random() < 0.005:
            stalled_until = ended + chance.uniform(0.5, 4)
        elif is_calm and chance.random() < 0.005:
            away_until = ended + chance.uniform(0.2, 8)
        if ended > away_until:
            arrival = max(arrival + 0.03, stalled_until, ended + chance.expovariate(100))
            if number % 5 == 0:
                write_wav(path, aligner.take(arrival))
            aligner.add(piece(number), arrival)
            began[number] = ended - 0.1
    write_wav(path, aligner.take(float("inf")))
    left, right = channels(path)
    found = {left[place]: place for place in reversed(range(0, len(left), 160))}
    assert max(abs(found[n] / SAMPLE_RATE - at) for n, at in began.items()) < 0.1
    assert all(right[place] == -number for number, place in found.items())


async def test_it_waits_for_consent_stops_on_pause_and_is_playable_all_along():
    microphone = Microphone()
    async with recording(RECORDS, sound=microphone, audio=True) as bus:
        bus.publish(status(None, "consent", participant="Ann"))
        await until(lambda: "records" in bus.health)
        assert not microphone.readers
        publish(bus, [started("Ann", visit="aa"), status("aa")])
        await microphone.hear(1)
        [path] = await until(lambda: [p for p in RECORDS.rglob("*.wav") if p.stat().st_size])
        await until(lambda: path.read_bytes()[:4] == b"RIFF" and 1 in channels(path)[0])
        bus.publish(status("aa", "paused"))
        await until(lambda: not microphone.readers)
        bus.publish(status("aa"))
        await microphone.hear(2)
        bus.publish(events.VisitEnded("aa", "operator", 0, 1.0))
        await until(lambda: not microphone.readers)
    left, right = channels(path)
    assert (left.count(1), left.count(2), right.count(-2)) == (PIECE, PIECE, PIECE)
    assert left.index(2) > SAMPLE_RATE and path.stat().st_mode & 0o77 == 0


@pytest.mark.parametrize(
    ("participant", "settings"),
    [
        ("Ann", {}),
        (None, {"audio": True, "text": "everyone"}),
        ("Ann", {"audio": True, "text": "nobody"}),
    ],
)
async def test_otherwise_the_robot_is_not_even_asked_for_sound(participant, settings):
    microphone = Microphone()
    async with recording(RECORDS, sound=microphone, **settings) as bus:
        publish(bus, [started(participant, visit="aa"), status("aa")])
        await until(lambda: list(RECORDS.rglob("*.jsonl")))
        assert not microphone.readers


async def test_a_robot_that_sends_no_sound_is_pointed_out(monkeypatch):
    monkeypatch.setattr(sound, "SILENT_SECONDS", 0)
    async with recording(RECORDS, sound=Microphone(), audio=True) as bus:
        bus.publish(started("Ann"))
        with bus.subscribe() as seen:
            await until(lambda: "no sound" in str(seen.drain()))


async def test_the_report_plays_each_turn_and_erasing_takes_the_sound_for_good():
    microphone, start = Microphone(), started("Ann #1", visit="aa")
    timings = events.Timings(start.time + 5, 0.5, first_sound=1, last_sound=3, speech_began=-2)
    async with recording(RECORDS, sound=microphone, audio=True) as bus:
        publish(bus, [start, turn("aa", timings=timings)])
        await microphone.hear(1)
        [path] = await until(lambda: list(RECORDS.rglob("*.wav")))
        clips = re.findall(r'<audio [^>]*src="([^"#]*)#t=([^"]*)"', report())
        assert [(Path(unquote(link)), span) for link, span in clips] == [
            (path, "2.30,5.30"),
            (path, "5.30,8.30"),
        ]
        assert path.name in cli("erase", "--participant", "Ann #1").stdout
        await microphone.hear(2)
        await until(lambda: bus.publish(turn("aa")) or not microphone.readers)
    assert not list(RECORDS.rglob("*.wav"))
