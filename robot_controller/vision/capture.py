"""Reads OpenCV captures in a thread, so that no frame ever waits in a buffer."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator
from functools import partial
from typing import Any, cast

import cv2

from robot_controller.concurrency import Channel, in_daemon_thread
from robot_controller.errors import ControllerError
from robot_controller.vision.images import Pixels

OPENING_DEADLINE = 90.0
"""Seconds in which a source must give its first frame. Some webcams take long on Windows."""
DEADLINE = 10.0
"""Seconds in which it must give each later one."""
_RELEASE_WAIT = 0.5

Grabs = Generator[cv2.VideoCapture, None, None]
"""Opens a source, and yields its capture whenever that holds a frame of the present."""

# Both libraries write to stderr, and would show a stream's password there.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if "OPENCV_LOG_LEVEL" not in os.environ:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class CameraError(ControllerError):
    """A camera could not be opened, or stopped."""


@contextlib.contextmanager
def opened(*arguments: Any) -> Generator[cv2.VideoCapture, None, None]:
    capture = cv2.VideoCapture(*arguments)
    try:
        yield capture
    finally:
        capture.release()


class Capture:
    """Grabs every frame, but converts only the first one after each request."""

    def __init__(self, grabs: Callable[[threading.Event], Grabs], fault: str) -> None:
        self._grabs = grabs
        self._fault = fault
        self._closing: set[threading.Thread] = set()

    async def frames(self) -> AsyncGenerator[Pixels, None]:
        """Raises `CameraError` when the source fails or ends."""
        loop = asyncio.get_running_loop()
        newest: Channel[Pixels] = Channel(1)
        wanted, stop = threading.Event(), threading.Event()

        def read() -> None:
            # RuntimeError: the loop closed while a driver held this thread.
            with contextlib.suppress(RuntimeError):
                with (
                    contextlib.suppress(cv2.error, OSError),
                    contextlib.closing(self._grabs(stop)) as grabs,
                ):
                    for capture in grabs:
                        if wanted.is_set() and (found := capture.retrieve())[0]:
                            wanted.clear()
                            loop.call_soon_threadsafe(newest.put, cast(Pixels, found[1]))
                            del found
                loop.call_soon_threadsafe(newest.close)

        # A driver that hangs keeps its thread, and must not be handed another.
        if not await self._released():
            raise CameraError(self._fault)
        reader = threading.Thread(target=read, name="camera", daemon=True)
        reader.start()
        seconds = OPENING_DEADLINE
        try:
            while True:
                wanted.set()
                async with asyncio.timeout(seconds):
                    frame = await anext(newest)
                seconds = DEADLINE
                yield frame
        except (TimeoutError, StopAsyncIteration):
            raise CameraError(self._fault) from None
        finally:
            stop.set()
            self._closing.add(reader)
            await self._released()

    async def _released(self) -> bool:
        """Wait briefly for the threads that were told to stop, and tell whether they have."""
        closing = tuple(self._closing)
        for thread in closing:
            await in_daemon_thread(partial(thread.join, _RELEASE_WAIT))
            if not thread.is_alive():
                self._closing.discard(thread)
        return self._closing.isdisjoint(closing)


def live(capture: cv2.VideoCapture, stop: threading.Event) -> Grabs:
    """Passes over the first frames: those that queued while it opened, or are not yet exposed."""
    ready_at = time.monotonic() + 0.3
    while not stop.is_set() and capture.grab():
        if time.monotonic() >= ready_at:
            yield capture


def in_real_time(capture: cv2.VideoCapture, stop: threading.Event) -> Grabs:
    """Plays a recording once, by its own timestamps."""
    rate = capture.get(cv2.CAP_PROP_FPS)
    period = 1 / rate if 0.1 <= rate <= 240 else 1 / 30
    started, position = time.monotonic(), -period
    while not stop.is_set() and capture.grab():
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        position = stamp if position < stamp < position + DEADLINE else position + period
        # A screen recording has no frames while nothing moves, and that is no dead camera.
        while started + position - time.monotonic() > 0.5 and not stop.wait(0.25):
            yield capture
        stop.wait(started + position - time.monotonic())
        yield capture
    stop.wait(min(period, 0.5))
