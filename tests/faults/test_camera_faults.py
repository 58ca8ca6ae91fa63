"""Without a live picture the robot talks on, and is shown no old one."""

import asyncio
import contextlib
from functools import partial

import pytest

from tests.support.hall import footage
from tests.support.running import until
from tests.support.services import in_process


async def break_camera(hall, state):
    """A freeze shows only after several noisy frames in a row, which a busy machine may miss."""
    for _ in range(10):
        hall.robot.set_camera("live")
        await asyncio.sleep(0.8)
        await until(lambda: hall.service.is_well("camera"))
        hall.robot.set_camera(state)
        with contextlib.suppress(TimeoutError):
            return await until(lambda: not hall.service.is_well("camera"), timeout=4)
    pytest.fail("The fault was not noticed.")


@pytest.mark.slow
@pytest.mark.parametrize("state", ["dead", "frozen"])
async def test_it_talks_on_blind_and_sees_again(hall, state):
    async with hall.served() as service:
        await hall.ready()
        await hall.show(1)
        await hall.ask("hello")
        assert hall.scenes_shown[-1] == 1

        await break_camera(hall, state)
        assert (await hall.ask("look")).turn["outcome"] == "spoken"
        assert hall.scenes_shown == []
        assert "cannot see" in hall.last_request.text

        hall.robot.set_camera("live")
        await hall.show(2)
        await hall.ask("now")
        assert hall.scenes_shown[-1] == 2
    assert ("frozen" if state == "frozen" else "No picture") in service.faults("camera")[-1]


@pytest.mark.slow
async def test_a_camera_that_is_unplugged_is_opened_again(hall):
    class Webcam:
        plugged = True

        async def frames(self):
            while self.plugged:
                yield footage(hall.scene)[0]
            raise OSError("No such device")

    webcam = Webcam()
    async with hall.served(partial(in_process, camera=webcam)) as service:
        await hall.ready()
        await hall.ask("hello")
        webcam.plugged = False
        await until(lambda: not service.is_well("camera"))
        assert (await hall.ask("look")).turn["outcome"] == "spoken"
        assert hall.scenes_shown == []

        webcam.plugged = True
        await hall.show(2)
        await hall.ask("now")
        assert hall.scenes_shown[-1] == 2
