"""Piper itself, in its own process."""

import asyncio
import sys

import numpy as np
import psutil
import pytest

from robot_controller.audio.resampling import Resampler
from robot_controller.simulator.furhat import STREAMED
from tests.support.furhat import connected
from tests.support.running import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
PIPER = {"engine": "piper"}


def workers():
    return [each for each in psutil.Process().children() if "piper_worker" in str(each.cmdline())]


def recognise(pcm):
    import transformers

    samples = np.frombuffer(Resampler(24000, 16000).convert(pcm), "<i2") / np.float32(32768)
    recogniser = transformers.pipeline("automatic-speech-recognition", "openai/whisper-tiny")
    return recogniser(samples, generate_kwargs={"language": "en"})["text"].lower()


async def test_it_is_downloaded_with_progress_and_its_words_come_out_of_the_robot(
    monkeypatch, tmp_path
):
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        async with connected("realtime", voice=PIPER) as rig:
            assert (await until(lambda: rig.bus.health.get("voice"), 300)).ok
            rig.robot.prepare("A draft that is dropped. It has a second sentence.")
            await asyncio.sleep(0.01)
            with rig.simulated.subscribe() as actions:
                await rig.robot.say("Your jacket is yellow. [[Welcome]] to the museum.")
                pcm = b"".join(action.pcm for action in actions.drain())
    assert "100% of" in rig.notices[-1] and len(rig.notices) > 2
    assert workers() == [] and "piper" not in sys.modules
    heard = recognise(pcm)
    assert "yellow" in heard and "welcome to the museum" in heard and "draft" not in heard


async def test_the_robots_voice_stands_in_while_a_killed_piper_is_started_again():
    async with connected("realtime", voice=PIPER | {"patience": 5}) as rig:
        assert (await until(lambda: rig.bus.health.get("voice"), 300)).ok
        (worker,) = workers()
        worker.kill()
        await rig.robot.say("One.")
        await until(lambda: rig.faults and rig.bus.health["voice"].ok, 120)
        await rig.robot.say("Two.")
        assert rig.simulated.said == ["One.", STREAMED]


async def test_a_file_that_is_no_voice_is_named(tmp_path):
    for name in ("bad.onnx", "bad.onnx.json"):
        (tmp_path / name).write_text("{}")
    async with connected("realtime", voice=PIPER | {"name": str(tmp_path / "bad.onnx")}) as rig:
        await rig.robot.say("Hello.")
        assert rig.simulated.said == ["Hello."]
        assert "cannot be loaded" in (await until(lambda: rig.faults))[0]
