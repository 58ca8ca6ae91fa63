"""Keeps one camera open through its faults, and says when the view is lost."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor

from robot_controller.concurrency import BackOff, now
from robot_controller.config.camera import CameraSettings
from robot_controller.errors import ControllerError
from robot_controller.vision.base import Camera
from robot_controller.vision.capture import DEADLINE, OPENING_DEADLINE
from robot_controller.vision.difference import View
from robot_controller.vision.freezing import FreezeDetector
from robot_controller.vision.images import BadFrame, Pixels
from robot_controller.vision.sources import Source

FRAME_GAP = 0.085
"""Seconds to let pass after a frame: every third is taken at 30 a second, and each one at 10."""

_ROBOT_FIX = (
    "Check that the robot is on. With the Remote API, enable the camera under Settings > "
    "External Feeds on its web page, or set camera.source to a webcam's index."
)
_CAMERA_FIX = "Check its cable or connection, or restart it."


class Feed:
    """One camera's usable frames, as views."""

    def __init__(
        self, camera: Camera, settings: CameraSettings, workers: Executor, *, is_robots: bool
    ) -> None:
        self._camera = camera
        self._settings = settings
        self._workers = workers
        self.is_robots = is_robots
        name = str(camera) if type(camera).__str__ is not object.__str__ else "the supplied camera"
        self.name, self._fix = (
            ("the robot's camera", _ROBOT_FIX) if is_robots else (name, _CAMERA_FIX)
        )
        kind = camera.kind if isinstance(camera, Source) else None
        is_file = kind in ("image", "video")
        self._freezing = None if is_file else FreezeDetector(is_stream=kind == "stream")
        self._fault: str | None = None
        self._expiry: asyncio.TimerHandle | None = None
        """Runs out when the last view is too old to stand for the present."""

    async def run(
        self, see: Callable[[View], Awaitable[None]], lose: Callable[[str], None]
    ) -> None:
        """Until cancelled. `lose` gets the cause and the fix, perhaps many times for one fault."""
        back_off = BackOff(0.25, 2)

        def expire() -> None:
            self._expiry = None
            lose(self._fault or f"No picture from {self.name}. {self._fix}")

        async def pass_on(view: View) -> None:
            overdue.cancel()
            back_off.reset()
            self._fault = None
            if self._expiry:
                self._expiry.cancel()
            self._expiry = asyncio.get_running_loop().call_later(self._settings.timeout, expire)
            await see(view)

        # A camera that is slow to open is reported, and left to go on opening.
        overdue = asyncio.get_running_loop().call_later(
            max(DEADLINE, self._settings.timeout), expire
        )
        try:
            while True:
                await self._read(pass_on)
                # A source that comes straight back has cost the dialogue nothing.
                if self._expiry is None:
                    expire()
                await back_off.pause()
        finally:
            overdue.cancel()
            if self._expiry:
                self._expiry.cancel()
            self._expiry = None

    async def _read(self, see: Callable[[View], Awaitable[None]]) -> None:
        """Open the camera, and read it until it fails."""
        patience = DEADLINE if self.is_robots else OPENING_DEADLINE
        try:
            async with (
                contextlib.aclosing(self._camera.frames()) as frames,
                asyncio.timeout(max(patience, self._settings.timeout)) as deadline,
            ):
                async for frame in frames:
                    at = now()
                    view = await asyncio.get_running_loop().run_in_executor(
                        self._workers, self._view_of, frame, at
                    )
                    del frame
                    if isinstance(view, str):
                        self._fault = view
                    else:
                        deadline.reschedule(now() + self._settings.timeout + 1)
                        await see(view)
                    await asyncio.sleep(at + FRAME_GAP - now())
        except TimeoutError:
            pass
        except ControllerError as error:
            self._fault = str(error)
        except Exception as error:  # a user's own camera may raise anything, with any text
            self._fault = f"Reading {self.name} failed ({type(error).__name__}). {self._fix}"

    def _view_of(self, frame: bytes | Pixels, at: float) -> View | str:
        """The view, or why the frame is of no use."""
        try:
            view = View.of(frame, at, self._settings.width)
        except BadFrame as error:
            return f"The picture from {self.name} is {error}. {self._fix}"
        if self._freezing and self._freezing.is_stuck(view):
            return f"The picture from {self.name} is frozen. {self._fix}"
        return view
