"""Checks that the camera gives pictures, and measures their size and rate."""

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from robot_controller.concurrency import Channel, in_background, now
from robot_controller.config.robot import RobotSettings
from robot_controller.config.settings import Settings
from robot_controller.robots.connecting import open_connection
from robot_controller.robots.furhat.connection import Api
from robot_controller.service.doctor.findings import Check, Outcomes
from robot_controller.vision.capture import OPENING_DEADLINE
from robot_controller.vision.images import BadFrame, Pixels, pixels_of
from robot_controller.vision.sources import open_source

WATCH_SECONDS = 2.0
FIRST_FRAME_SECONDS = 10.0
_LEAST_WIDTH, _LEAST_RATE, _BLACK = 512, 2, 8
_FROZEN_SHARE = 0.75
"""Of the time watched. A sensor never gives the same frame twice, but a stream may pad."""
_ROBOT_FIXES = {
    "realtime": "Restart the robot",
    "remote": "Enable it under Settings > External Feeds in its web interface (research robots)",
}


class Watched(NamedTuple):
    last_frame: bytes | Pixels | None
    rate: float
    unchanged_seconds: float


def camera_check(settings: Settings, api: Api | None, virtual: bool) -> Check:
    late = "The camera stopped answering. Check its connection, and camera.source."
    return Check("Camera", _camera(settings, api, virtual), OPENING_DEADLINE + 30, late)


async def _camera(settings: Settings, api: Api | None, virtual: bool) -> Outcomes:
    source = settings.camera.source
    webcam_by_default = source == "auto" and (virtual or settings.robot.api == "console")
    if source == "none":
        yield "skipped", "It is turned off."
        return
    if source == "auto" and settings.ros.enabled and settings.ros.camera:
        yield "skipped", "It is a ROS topic."
        return
    if source in ("auto", "robot") and not webcam_by_default:
        if api is None:
            yield "skipped", "It needs the robot."
            return
        name, still, live = "the robot's camera", False, True
        frame, rate, unchanged = await _watch_robot(settings.robot, api)
        fix = f"{_ROBOT_FIXES[api]}, or set camera.source to a webcam's index."
    else:
        camera = open_source("0" if webcam_by_default else source)
        name, still = camera.name, camera.kind == "image"
        live = camera.kind in ("webcam", "stream")
        async with contextlib.aclosing(camera.frames()) as frames:
            frame, rate, unchanged = await _watch(
                frames, 0 if still else WATCH_SECONDS, OPENING_DEADLINE
            )
        fix = "Check that it is connected and not in use, or set another camera.source."

    if frame is None:
        yield "failed", f"No picture from {name}. {fix}"
        return
    try:
        brightest = pixels_of(frame, _LEAST_WIDTH).max()
    except BadFrame as error:
        yield "failed", f"The picture from {name} is {error}. {fix}"
        return
    width, height = (
        Image.open(io.BytesIO(frame)).size if isinstance(frame, bytes) else frame.shape[1::-1]
    )
    pace = "" if still else f" at {rate:.0f} frames a second"
    yield "ok", f"{width}x{height}{pace}, from {name}."
    if width < _LEAST_WIDTH:
        yield "warning", f"Small things will be missed. Use a camera {_LEAST_WIDTH} pixels wide."
    if rate < _LEAST_RATE and not still:
        yield "warning", "Something shown briefly will be missed. Check the network and the light."
    if brightest < _BLACK:
        yield "warning", "The picture is black. Uncover the lens, or turn on the light."
    elif live and unchanged > _FROZEN_SHARE * WATCH_SECONDS:
        yield "warning", f"The picture stands still. If it should be live, it is frozen. {fix}"


async def _watch(frames: AsyncIterator[bytes | Pixels], seconds: float, patience: float) -> Watched:
    last: bytes | Pixels | None = None
    times, changed_at = [], now()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(patience) as deadline:
            async for frame in frames:
                if last is None or not np.array_equal(frame, last):
                    changed_at = now()
                last = frame
                times.append(now())
                deadline.reschedule(times[0] + seconds)
    lasted = times[-1] - times[0] if times else 0
    return Watched(last, (len(times) - 1) / lasted if lasted else 0, now() - changed_at)


async def _watch_robot(robot: RobotSettings, api: Api) -> Watched:
    arrived: Channel[bytes] = Channel(8)
    async with (
        open_connection(robot, api) as connection,
        in_background(connection.stream_camera(arrived.put)),
    ):
        return await _watch(arrived, WATCH_SECONDS, FIRST_FRAME_SECONDS)
