"""Records what the robot hears and says, in step with the visit's clock."""

import asyncio
import contextlib
import os
import struct
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from robot_controller.concurrency import now
from robot_controller.events import EventBus, Notice
from robot_controller.records.folder import private
from robot_controller.robots.base import Sound

SAMPLE_RATE = 16_000
SILENT_SECONDS = 5.0
_FRAME_BYTES = 4
_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_MOST_FRAMES = (2**32 - _HEADER.size) // _FRAME_BYTES  # All that a WAV file holds: 18 hours.
_LOOK_AHEAD = 1.0
_TOLERANCE = 0.04
_CATCHING_UP = 3.0
"""Seconds for which sound must go on arriving late, before what is missing counts as lost."""
_LONGEST_STALL = 15.0
_NO_SOUND = (
    "The robot sends no sound to record. Check its connection and, on the Remote API, that its "
    "audio feed is turned on."
)

SoundSource = Callable[[int], AsyncGenerator[Sound, None]]


class Stretch(NamedTuple):
    """Sound with its two channels interleaved, and its place in frames from the visit's start."""

    place: int
    frames: bytes


class Aligner:
    """Places sound that comes without timestamps. It is a state machine without I/O.

    Each piece follows the last, for as long as that agrees with when it arrived. A network only
    ever delays, so the promptest of the pieces that follow tells the truth: that way a stall
    leaves no hole, while a lost connection or a drifting sound card moves what follows.
    """

    def __init__(self) -> None:
        self._held: deque[tuple[float, bytes]] = deque()
        self._place = 0

    def add(self, sound: Sound, at: float) -> None:
        """`at` is its arrival, in seconds from the start of the visit."""
        length = min(len(sound.microphone), len(sound.speaker)) // 2 * 2
        frames = bytearray(2 * length)
        frames[0::4], frames[1::4] = sound.microphone[0:length:2], sound.microphone[1:length:2]
        frames[2::4], frames[3::4] = sound.speaker[0:length:2], sound.speaker[1:length:2]
        self._held.append((at, bytes(frames)))

    def take(self, at: float) -> list[Stretch]:
        """What arrived long enough before `at` to be placed."""
        ends = accumulate(len(frames) // _FRAME_BYTES for _, frames in self._held)
        # Where each piece's arrival says that the first one began.
        starts = [
            round(arrival * SAMPLE_RATE) - end
            for (arrival, _), end in zip(self._held, ends, strict=True)
        ]
        promptest = list(accumulate(reversed(starts), min))
        runs: list[tuple[int, bytearray]] = []
        taken = 0
        while self._held and self._held[0][0] <= at - _LOOK_AHEAD:
            arrival, frames = self._held[0]
            place = max(0, promptest.pop() + taken)
            is_late = self._place > 0 and place - self._place > _TOLERANCE * SAMPLE_RATE
            if is_late and max(self._held[-1][0] - _CATCHING_UP, at - _LONGEST_STALL) < arrival:
                break
            self._held.popleft()
            if abs(place - self._place) > _TOLERANCE * SAMPLE_RATE:
                self._place = place
                runs.append((place, bytearray()))
            elif not runs:
                runs.append((self._place, bytearray()))
            runs[-1][1].extend(frames)
            taken += len(frames) // _FRAME_BYTES
            self._place += len(frames) // _FRAME_BYTES
        return [Stretch(place, bytes(frames)) for place, frames in runs]


async def record_sound(
    source: SoundSource, began: float, keep: Callable[[Stretch], None], bus: EventBus
) -> None:
    """Pass the sound on until cancelled. `began` is the start of the visit, by `now`."""
    aligner, heard_at = Aligner(), now()

    async def listen() -> None:
        nonlocal heard_at
        async with contextlib.aclosing(source(SAMPLE_RATE)) as sounds:
            async for sound in sounds:
                heard_at = now()
                aligner.add(sound, heard_at - began)

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(listen())
            warned_of = None
            while True:
                await asyncio.sleep(_LOOK_AHEAD / 2)
                for stretch in aligner.take(now() - began):
                    keep(stretch)
                if now() - heard_at > SILENT_SECONDS and warned_of != heard_at:
                    warned_of = heard_at
                    bus.publish(Notice(_NO_SOUND))
    finally:
        for stretch in aligner.take(float("inf")):
            keep(stretch)


def write_wav(path: Path, stretches: Iterable[Stretch]) -> None:
    """Add to a WAV file, and leave it playable. What lies between the stretches is silence."""
    with open(path, "r+b" if path.exists() else "wb", opener=private) as file:
        for place, frames in stretches:
            if place + len(frames) // _FRAME_BYTES <= _MOST_FRAMES:
                file.seek(_HEADER.size + place * _FRAME_BYTES)
                file.write(frames)
        size = max(0, file.seek(0, os.SEEK_END) - _HEADER.size)
        pcm = (1, 2, SAMPLE_RATE, SAMPLE_RATE * _FRAME_BYTES, _FRAME_BYTES, 16)
        file.seek(0)
        file.write(_HEADER.pack(b"RIFF", size + 36, b"WAVEfmt ", 16, *pcm, b"data", size))
