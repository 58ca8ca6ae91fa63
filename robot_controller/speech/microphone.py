"""Keeps the microphone's last minute, from which the visitor's own words are cut."""

import asyncio
import contextlib
import math
from collections import deque
from typing import NamedTuple

from robot_controller.concurrency import Tasks, now
from robot_controller.dialogue.transcripts import Stretch
from robot_controller.robots.base import Robot
from robot_controller.speech.items import SAMPLE_RATE

_KEPT = 60.0
_LEAD, _LEAST_LEAD = 0.5, 0.15
"""A recogniser reports a voice some time after it began."""
_TAIL = 0.25
_ECHO = 0.15
_LARGEST_HOLE = 0.35
"""Two chunks at the edges, and some jitter. More is sound that was lost."""


class Span(NamedTuple):
    start: float
    end: float


class Microphone:
    """It reads the robot's sound only while it is open, and closing it drops what it has."""

    def __init__(self, robot: Robot, tasks: Tasks) -> None:
        self._robot, self._tasks = robot, tasks
        self._chunks: deque[tuple[Span, bytes]] = deque()
        self._reader: asyncio.Task[None] | None = None
        self._clear_since = math.inf
        """Since when nobody has spoken but whoever does now."""

    def keep_open(self, wanted: bool) -> None:
        if wanted and self._reader is None:
            self._reader, self._clear_since = self._tasks.start(self._read()), now()
        elif self._reader and not wanted:
            self._tasks.cancel(self._reader)
            self._reader, self._clear_since = None, math.inf
            self._chunks.clear()

    def span_of(self, stretch: Stretch, robot_silent_since: float) -> Span | None:
        """Tell it of every stretch. None if its start was missed, or shared with another voice."""
        start = max(stretch.began - _LEAD, self._clear_since, robot_silent_since + _ECHO)
        if stretch.final:
            self._clear_since = max(self._clear_since, stretch.ended)
        is_clean = stretch.text and not stretch.late and start <= stretch.began - _LEAST_LEAD
        return Span(start, stretch.ended + _TAIL) if is_clean else None

    def cut(self, span: Span) -> bytes | None:
        """None if some of it is missing."""
        pcm = b"".join(
            pcm for (start, end), pcm in self._chunks if span.start <= start and end <= span.end
        )
        expected = min(span.end, now()) - span.start
        return pcm if pcm and _seconds(pcm) >= expected - _LARGEST_HOLE else None

    async def _read(self) -> None:
        async with contextlib.aclosing(self._robot.sound(SAMPLE_RATE)) as sounds:
            async for sound in sounds:
                pcm = sound.microphone
                self._chunks.append((Span(now() - _seconds(pcm), now()), pcm))
                while self._chunks[0][0].end < now() - _KEPT:
                    self._chunks.popleft()


def _seconds(pcm: bytes) -> float:
    return len(pcm) / 2 / SAMPLE_RATE
