"""The dialogue's `Sight`: picks the camera, and turns its frames into keyframes."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from robot_controller.concurrency import Channel, now, wait_at_most
from robot_controller.config.camera import CameraSettings
from robot_controller.content import Picture
from robot_controller.events import EventBus, Notice
from robot_controller.robots.base import Person, Robot
from robot_controller.vision.base import Blind, Camera, Keyframe, KeyframeReason, Outfit
from robot_controller.vision.clothes import Figures, below_face
from robot_controller.vision.difference import View
from robot_controller.vision.feed import Feed
from robot_controller.vision.images import Pixels, close_up, encode_jpeg, picture_of
from robot_controller.vision.keyframes import ByChange, ByClock, Choice, Selector
from robot_controller.vision.sources import open_source

T = TypeVar("T")

SMALL_WIDTH = 256
ORIGINALS_KEPT = 5
COSTLY_REFRESH_GAP = 4.0
"""Seconds in which a slow model can finish with one turn's frame before it is given another."""
FIRST_FRAME_WAIT = 3.0
"""For this long after a camera begins to open, a fresh look waits for its first frame."""

_USING_WEBCAM = "The robot has no camera, so it sees through this computer's webcam."
_NO_WEBCAM = (
    "The robot has no camera and no webcam could be opened, so it talks without seeing. "
    "Plug in a webcam, or set camera.source to a video or an image."
)


class Eyes:
    """A camera's keyframes. With `sees_ahead` each costs the model seconds, so fewer are taken."""

    def __init__(
        self,
        settings: CameraSettings,
        robot: Robot,
        bus: EventBus,
        *,
        sees_ahead: bool = False,
        camera: Camera | None = None,
    ) -> None:
        self._settings = settings
        self._robot = robot
        self._bus = bus
        self._sees_ahead = sees_ahead
        # Our own, so that a look never queues behind other parts' work.
        self._workers = ThreadPoolExecutor(2, "vision")
        if camera is None and settings.source not in ("auto", "none"):
            camera = robot if settings.source == "robot" else open_source(settings.source)
        self._feed = None if camera is None else self._feed_of(camera)
        self._webcam_unannounced = False
        self._changes: Channel[Keyframe | Blind] = Channel(16)
        self._wanted = True
        self._switched = asyncio.Event()
        self._view: View | None = None
        self._selector = self._new_selector()
        self._originals: deque[tuple[Picture, bytes | Pixels]] = deque(maxlen=ORIGINALS_KEPT)
        """The camera's own frames behind the last keyframes."""
        self._refreshed_at = -math.inf
        self._figures = Figures()
        self._choosing = asyncio.Lock()
        self._preview: tuple[View, asyncio.Future[bytes]] | None = None
        self._opening_since: float | None = None
        self._opened = asyncio.Event()
        """Set once the camera has given a frame, or is known not to."""
        self._failed = False
        self.advice: str | None = None
        """What to report when there is no picture, if the usual advice would mislead."""

    def changes(self) -> AsyncIterator[Keyframe | Blind]:
        return self._changes

    async def look(self, *, afresh: bool = False) -> Keyframe | None:
        if afresh and self._wanted:
            since = now() if self._opening_since is None else self._opening_since
            await wait_at_most(self._opened, since + FIRST_FRAME_WAIT - now())
        async with self._choosing:
            if (view := self._view) is None:
                return None
            if not afresh:
                refresh = not self._sees_ahead or now() >= self._refreshed_at + COSTLY_REFRESH_GAP
                keyframe = await self._take(partial(self._selector.look, refresh=refresh))
                self._refreshed_at = now() if keyframe else self._refreshed_at
                return keyframe
            selector = self._new_selector()
            if keyframe := await self._take(partial(selector.offer, view), selector):
                self._changes.drain()
            return keyframe

    async def closer(self, keyframe: Keyframe, region: str) -> Picture | None:
        original = next((frame for full, frame in self._originals if full == keyframe.full), None)
        return None if original is None else await self._work(partial(close_up, original, region))

    def outfit(self, person: Person) -> Outfit | None:
        if self._view is None:
            return None
        # What the robot reports of a person's place holds only for its own camera.
        if self._feed is None or not self._feed.is_robots:
            return self._figures.clothes(None)
        if person.box:
            return below_face(self._view.grid, person.box)
        return self._figures.clothes(person.bearing)

    def watch(self, wanted: bool) -> None:
        if wanted == self._wanted:
            return
        self._wanted = wanted
        self._switched.set()
        if not wanted:
            self._go_blind()
            self._opened.set()
        elif self._feed and not self._failed:
            self._opening_since = None
            self._opened.clear()

    async def preview(self) -> bytes | None:
        """The live view as a JPEG, or None if there is none."""
        if (view := self._view) is None:
            return None
        if self._preview is None or self._preview[0] is not view:
            self._preview = view, self._work(partial(encode_jpeg, view.pixels))
        jpeg = await asyncio.shield(self._preview[1])
        return jpeg if self._view else None

    async def run(self) -> None:
        try:
            self._opening_since = now()
            if self._feed is None and self._settings.source == "auto":
                has_camera = await self._robot.has_camera()
                self._feed = self._feed_of(self._robot if has_camera else open_source("0"))
                self._webcam_unannounced = not has_camera
            if self._feed is None:
                self._bus.report("camera", True, "none")
                self._opened.set()
                await asyncio.Event().wait()
            else:
                await self._follow(self._feed)
        finally:
            self._go_blind()
            self._opened.set()
            self._workers.shutdown(wait=False)

    def _feed_of(self, camera: Camera) -> Feed:
        return Feed(camera, self._settings, self._workers, is_robots=camera is self._robot)

    async def _follow(self, feed: Feed) -> None:
        while True:
            self._switched.clear()
            if not self._wanted:
                await self._switched.wait()
                continue
            self._opening_since = now()
            async with asyncio.TaskGroup() as group:
                reading = group.create_task(feed.run(partial(self._see, feed.name), self._lose))
                await self._switched.wait()
                reading.cancel()

    async def _see(self, source: str, view: View) -> None:
        async with self._choosing:
            if self._switched.is_set():
                return
            self._view, self._failed = view, False
            self._figures.see(view.grid)
            if keyframe := await self._take(partial(self._selector.offer, view)):
                self._changes.put(keyframe)
        self._opened.set()
        self._bus.report("camera", True, source)
        if self._webcam_unannounced:
            self._webcam_unannounced = False
            self._bus.publish(Notice(_USING_WEBCAM))

    def _lose(self, fault: str) -> None:
        self._go_blind()
        self._opened.set()
        if not self._failed:
            self._failed = True
            usual = _NO_WEBCAM if self._webcam_unannounced else fault
            self._bus.report("camera", False, self.advice or usual)

    def _go_blind(self) -> None:
        if self._view:
            self._view = self._preview = None
            self._originals.clear()
            self._selector = self._new_selector()
            self._changes.put(Blind())

    async def _take(
        self, choose: Callable[[], Choice | None], successor: Selector | None = None
    ) -> Keyframe | None:
        """Nothing is kept before the last await is over, so cancelling loses no keyframe."""

        def prepare() -> tuple[Choice, Keyframe] | None:
            if (choice := choose()) is None:
                return None
            glimpse = self._keyframe(choice.glimpse, "change") if choice.glimpse else None
            return choice, replace(self._keyframe(choice.view, choice.reason), glimpse=glimpse)

        selector = self._selector
        prepared = await self._work(prepare)
        went_blind = selector is not self._selector
        if prepared is None or went_blind:
            return None
        choice, keyframe = prepared
        self._selector = successor or selector
        self._selector.keep(choice)
        if keyframe.glimpse and choice.glimpse:
            self._originals.append((keyframe.glimpse.full, choice.glimpse.original))
        self._originals.append((keyframe.full, choice.view.original))
        return keyframe

    def _keyframe(self, view: View, reason: KeyframeReason) -> Keyframe:
        full = picture_of(view.pixels, self._settings.width)
        return Keyframe(view.at, full, picture_of(view.pixels, SMALL_WIDTH), reason)

    def _new_selector(self) -> Selector:
        by_clock = self._settings.keyframes == "clock"
        return ByClock(self._settings.interval) if by_clock else ByChange()

    def _work(self, job: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._workers, job)
