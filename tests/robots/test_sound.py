"""What the robot hears and says, as sound."""

import asyncio
import base64
import contextlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.audio.resampling import Resampler
from robot_controller.robots.base import Sound
from robot_controller.robots.furhat.realtime.streams import ChannelPairing
from tests.support.furhat import FAST, connected
from tests.support.running import running, until

REAL_TIME = replace(FAST, speed=1, synthesis=0, robot_word=0.2)


def pitch(pcm, rate):
    samples = np.frombuffer(pcm, "<i2")
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


async def collect(robot, rate, into):
    async with contextlib.aclosing(robot.sound(rate)) as sounds:
        async for sound in sounds:
            into.append(sound)


@pytest.mark.usefixtures("no_leaked_tasks")
@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_each_reader_gets_both_channels_at_its_rate_across_a_reboot(api):
    whistle = (9000 * np.sin(2 * np.pi * 1000 * np.arange(4410) / 22050)).astype("<i2").tobytes()
    heard = {16000: [], 24000: []}
    async with (
        connected(api, timing=REAL_TIME, audio_port=0) as rig,
        running(*(collect(rig.robot, rate, into) for rate, into in heard.items())),
    ):
        await until(lambda: heard[24000])
        await rig.simulated.reboot(0)
        before = len(heard[24000])
        await until(lambda: len(heard[24000]) > before + 2)
        await asyncio.gather(rig.simulated.play(whistle, 22050), rig.robot.say("Hello."))
        await until(lambda: any(any(sound.speaker) for sound in heard[24000]))
        await until(lambda: not any(heard[24000][-1].microphone + heard[24000][-1].speaker))
    for rate, sounds in heard.items():
        assert all(len(sound.microphone) == len(sound.speaker) for sound in sounds)
        microphone = b"".join(sound.microphone for sound in sounds)
        assert pitch(microphone, rate) == pytest.approx(1000, abs=10)
        assert pitch(b"".join(s.speaker for s in sounds), rate) == pytest.approx(440, abs=10)


def test_channels_that_come_apart_are_paired_and_a_missing_one_is_silent():
    def message(**channels):
        return {name: base64.b64encode(pcm).decode() for name, pcm in channels.items()}

    pairing = ChannelPairing(16)
    assert pairing.add(message(microphone=b"aabb")) is None
    assert pairing.add(message(speaker=b"ccd")) == Sound(b"aa", b"cc")
    assert pairing.add(message(speaker=b"d")) == Sound(b"bb", b"dd")
    assert pairing.add(message(microphone=b"e" * 10)) == Sound(b"e" * 10, bytes(10))


@given(st.lists(st.integers(0, 500), max_size=8), st.sampled_from([8000, 22050, 24000]))
def test_resampling_does_not_depend_on_the_chunks(sizes, rate):
    chunks = [np.random.default_rng(n).integers(-999, 999, n, "<i2").tobytes() for n in sizes]
    in_pieces = np.frombuffer(b"".join(map(Resampler(16000, rate).convert, chunks)), "<i2")
    whole = np.frombuffer(Resampler(16000, rate).convert(b"".join(chunks)), "<i2")
    assert len(whole) == sum(sizes) * rate // 16000
    assert np.allclose(in_pieces, whole, atol=1)
