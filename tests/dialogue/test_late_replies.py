"""Replies that stall or never come, under virtual time."""

import asyncio
import contextlib

from robot_controller.concurrency import Tasks
from robot_controller.models.base import Model
from robot_controller.robots.base import Transcript, VoiceHeard
from tests.support.rehearsal import rehearsal, virtual_time

pytestmark = virtual_time


class Halting(Model):
    async def stream(self, request):
        yield "First things first. Then"
        await asyncio.sleep(6)
        yield " the rest."


async def test_a_break_in_mid_reply_gets_a_filler_that_is_not_remembered():
    async with rehearsal(Halting()) as scene:
        await scene.turn("Hello")
    assert scene.robot.did("said") == ["First things first.", "Hmm.", "Then the rest."]
    assert scene.robot.when("sound")[1] - scene.robot.when("said")[0] < 3
    assert scene.turns[0].spoken == "First things first. Then the rest."


async def test_a_task_is_stopped_even_as_a_timeout_of_its_own_fires():
    tasks = Tasks()

    async def work():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as deadline:
                deadline.reschedule(0)
                asyncio.get_running_loop().call_soon(tasks.cancel, asyncio.current_task())
                await asyncio.Event().wait()

    task = tasks.start(work())
    await asyncio.wait([task])
    assert task.cancelled()


async def test_a_reply_that_was_dropped_before_it_began_is_not_waited_for():
    async with rehearsal() as scene:
        scene.sight.look = lambda afresh=False: asyncio.sleep(1)
        await scene.send("hear", text="Hello")
        await scene.send("stop")
        scene.robot.channel.put(VoiceHeard())
        scene.robot.channel.put(Transcript(""))
        async with asyncio.timeout(60):
            await scene.settle()
        assert scene.status.state == "listening"
