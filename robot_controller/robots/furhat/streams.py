"""Shares the robot's camera and microphone among their readers."""

from collections.abc import AsyncGenerator

from robot_controller.audio.resampling import Resampler
from robot_controller.concurrency import Channel
from robot_controller.robots.base import Sound
from robot_controller.robots.furhat.watched import Watched

_SOUND_BACKLOG = 3000
"""In chunks: half a minute even of those that last 10 ms."""


class Streams:
    """Each stream is wanted only while someone reads it. They outlive connections."""

    def __init__(self) -> None:
        self.camera_wanted = Watched(False)
        self.sample_rate_wanted: Watched[int | None] = Watched(None)
        self._viewers: list[Channel[bytes]] = []
        self._listeners: list[Channel[tuple[Sound, int]]] = []

    async def frames(self) -> AsyncGenerator[bytes, None]:
        viewer: Channel[bytes] = Channel(1)
        self._viewers.append(viewer)
        self.camera_wanted.set(True)
        try:
            async for jpeg in viewer:
                yield jpeg
        finally:
            self._viewers.remove(viewer)
            self.camera_wanted.set(bool(self._viewers))

    async def sound(self, sample_rate: int) -> AsyncGenerator[Sound, None]:
        listener: Channel[tuple[Sound, int]] = Channel(_SOUND_BACKLOG)
        self._listeners.append(listener)
        # A change of rate would cost the other readers a moment, so the first reader's stands.
        self.sample_rate_wanted.set(self.sample_rate_wanted.value or sample_rate)
        left = right = Resampler(sample_rate, sample_rate)
        try:
            async for sound, rate in listener:
                if rate != left.source_rate:
                    left, right = Resampler(rate, sample_rate), Resampler(rate, sample_rate)
                yield Sound(left.convert(sound.microphone), right.convert(sound.speaker))
        finally:
            self._listeners.remove(listener)
            if not self._listeners:
                self.sample_rate_wanted.set(None)

    def deliver_frame(self, jpeg: bytes) -> None:
        for viewer in self._viewers:
            viewer.put(jpeg)

    def deliver_sound(self, sound: Sound, sample_rate: int) -> None:
        for listener in self._listeners:
            listener.put((sound, sample_rate))

    def drop_frames(self) -> None:
        """After a lost connection, they no longer show the present."""
        for viewer in self._viewers:
            viewer.drain()
