"""Puts any camera's picture before the simulated robot."""

import asyncio
import contextlib

from robot_controller.concurrency import now
from robot_controller.simulator.furhat import SimulatedFurhat
from robot_controller.simulator.schedule import sleep_until
from robot_controller.vision.base import Camera
from robot_controller.vision.images import Pixels, picture_of, pixels_of

_WIDTH = 640


async def film(robot: SimulatedFurhat, camera: Camera) -> None:
    """Until cancelled, and at no more than the robot's own rate and width."""
    due = now()
    async with contextlib.aclosing(camera.frames()) as frames:
        async for frame in frames:
            robot.show(await asyncio.to_thread(_as_jpeg, frame))
            due = max(due + robot.timing.frame_interval, now())
            await sleep_until(due)


def _as_jpeg(frame: bytes | Pixels) -> bytes:
    return picture_of(pixels_of(frame, _WIDTH), _WIDTH).jpeg
