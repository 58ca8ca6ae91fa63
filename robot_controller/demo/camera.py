"""What the simulated robot's camera sees: footage from this computer, or a browser's frames."""

import asyncio
import contextlib
import math
from collections.abc import AsyncGenerator

from robot_controller.concurrency import in_background, now, wait_at_most
from robot_controller.errors import ControllerError
from robot_controller.events import EventBus, StatusChanged
from robot_controller.simulator.furhat import SimulatedFurhat
from robot_controller.simulator.video import film
from robot_controller.vision.base import Camera
from robot_controller.vision.eyes import Eyes
from robot_controller.vision.images import Pixels

_STALE_AFTER = 2.5
_NOTHING = (
    "Nothing to see yet. Turn on the webcam in the console, or drop a video or picture on it."
)


class DemoCamera:
    """Shows the robot the source that started last, of those that are sending."""

    def __init__(
        self,
        furhat: SimulatedFurhat,
        bus: EventBus,
        eyes: Eyes,
        footage: Camera | None,
        *,
        wants_webcam: bool,
    ) -> None:
        self.wants_webcam = wants_webcam
        """Whether a browser should offer its webcam unasked."""
        self._furhat = furhat
        self._bus = bus
        self._footage = footage
        self._source_since = -math.inf
        self._shown_at = -math.inf
        self._still = False
        """The source is a picture, which stays in view when its page is closed or reloaded."""
        self._shown = asyncio.Event()
        self._eyes = eyes
        eyes.advice = _NOTHING

    def show(self, jpeg: bytes, since: float, *, still: bool = False) -> None:
        """Take a browser's frame. `since` is when its source started."""
        if self._takes(since):
            self._still = still
            self._furhat.show(jpeg)
            self._go_live()

    def _takes(self, since: float) -> bool:
        sending = self._still or now() - self._shown_at < _STALE_AFTER / 2
        if since < self._source_since and sending:
            return False
        self._source_since, self._shown_at = since, now()
        return True

    def _go_live(self) -> None:
        self._furhat.set_camera("live")
        self._shown.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._go_dark_when_stale())
            if self._footage:
                group.create_task(self._play_unless_paused())

    async def _go_dark_when_stale(self) -> None:
        while True:
            await self._shown.wait()
            self._shown.clear()
            if not await wait_at_most(self._shown, _STALE_AFTER) and not self._still:
                self._furhat.set_camera("dead")

    async def _play_unless_paused(self) -> None:
        async def until(*, paused: bool) -> None:
            async for event in events:
                if isinstance(event, StatusChanged) and (event.state == "paused") == paused:
                    return

        with self._bus.subscribe() as events:
            while True:
                async with in_background(self._play()):
                    await until(paused=True)
                await until(paused=False)

    async def _play(self) -> None:
        while True:
            try:
                await film(self._furhat, self)
            except ControllerError as error:
                self._eyes.advice = str(error)
            await asyncio.sleep(1)

    async def frames(self) -> AsyncGenerator[bytes | Pixels, None]:
        """The footage, while no browser sends anything."""
        assert self._footage
        async with contextlib.aclosing(self._footage.frames()) as frames:
            async for frame in frames:
                if self._takes(-math.inf):
                    yield frame
                    self._go_live()


async def gives_frames(camera: Camera) -> bool:
    with contextlib.suppress(ControllerError):
        async with contextlib.aclosing(camera.frames()) as frames:
            await anext(frames)
            return True
    return False
