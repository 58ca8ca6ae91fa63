"""Answers on a robot that queues, over the simulator's socket and under virtual time."""

import asyncio
import contextlib
from itertools import pairwise

import pytest

from robot_controller.concurrency import now
from robot_controller.events import EventBus, Speaking
from robot_controller.robots.furhat import Furhat
from robot_controller.simulator.furhat import SimulatedFurhat, Timing
from tests.support.rehearsal import ScriptedModel, rehearsal

pytestmark = pytest.mark.looptime(noop_cycles=2)
SENTENCES = ["That sounds like a really lovely idea.", "It brightens the room.", "Keep it there."]


@contextlib.asynccontextmanager
async def answering(quirks=()):
    model = ScriptedModel(lambda call: "{} {} [Nod] {}".format(*SENTENCES))
    options = {"remote_port": None, "feed_port": None, "timing": Timing(synthesis=1.1)}
    async with (
        SimulatedFurhat(quirks=quirks, **options) as furhat,
        rehearsal(model, Furhat(furhat.settings("realtime"), EventBus())) as scene,
    ):
        await furhat.until_listening()
        await scene.send("hear", text="Hello")
        yield furhat, scene


@pytest.mark.parametrize(("quirks", "breaks"), [(["synthesises-ahead"], 0), ([], 1)])
async def test_a_slow_voice_makes_one_break_at_most(quirks, breaks):
    async with answering(quirks) as (furhat, scene):
        await scene.settle()
    sounds = [each for each in furhat.actions if each.kind in ("sound_started", "sound_ended")]
    silences = [b.at - a.at for a, b in pairwise(sounds) if a.kind == "sound_ended"]
    assert sum(silence > 0.15 for silence in silences) == breaks
    assert scene.turns[0].spoken == " ".join(SENTENCES)


async def test_each_sentence_and_its_gesture_come_as_the_voice_reaches_it():
    async with answering() as (furhat, scene):
        while len(scene.of(Speaking)) < 3:
            await asyncio.sleep(0.01)
        third_at = now()
        await scene.settle()
    rest_at = [each.at for each in furhat.actions if each.kind == "sound_started"][1]
    [gesture] = [each for each in furhat.actions if each.kind == "gesture"]
    assert [each.text for each in scene.of(Speaking)] == SENTENCES
    assert (third_at - rest_at, gesture.at - rest_at) == pytest.approx((1.2, 1.2), abs=0.05)


@pytest.mark.parametrize("after", [2.5, 5.7])
async def test_a_stop_drops_what_was_queued_and_keeps_only_what_came_out(after):
    async with answering() as (furhat, scene):
        await asyncio.sleep(after)
        await scene.send("stop")
        await asyncio.sleep(10)
    assert scene.turns[0].spoken == " ".join(furhat.said).strip()
    assert (scene.turns[0].outcome, furhat.did("gesture")) == ("interrupted", [])
    assert SENTENCES[2] not in [each.text for each in scene.of(Speaking)]
