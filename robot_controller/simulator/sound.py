"""What the simulated robot's microphone picks up, and what its loudspeaker plays."""

import math
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from robot_controller.concurrency import now
from robot_controller.simulator.schedule import every

_HUM_RATE = 4000
_MEMORY = 30.0
_CHUNK_SECONDS = 0.1


@dataclass
class _Piece:
    start: float
    end: float
    rate: float
    samples: NDArray[np.int16]


class Track:
    """One channel: pieces of sound at their times, with silence between them."""

    def __init__(self, pitch: float) -> None:
        """Words for which there is no real sound are a hum of this many hertz."""
        self._pitch = pitch
        self._pieces: deque[_Piece] = deque()

    def add(self, start: float, pcm: bytes, rate: float) -> None:
        while self._pieces and self._pieces[0].end <= now() - _MEMORY:
            self._pieces.popleft()
        if len(samples := np.frombuffer(pcm, "<i2", len(pcm) // 2)):
            self._pieces.append(_Piece(start, start + len(samples) / rate, rate, samples))

    def hum(self, start: float, seconds: float) -> None:
        times = np.arange(min(seconds, _MEMORY) * _HUM_RATE) / _HUM_RATE
        wave = 6000 * np.sin(2 * math.pi * self._pitch * times)
        self.add(start, wave.astype("<i2").tobytes(), _HUM_RATE)

    def cut(self) -> None:
        """Fall silent now."""
        moment = now()
        for piece in [piece for piece in self._pieces if piece.end > moment]:
            piece.end = moment

    def render(self, times: NDArray[np.float64]) -> NDArray[np.int16]:
        mixed = np.zeros(len(times))
        for piece in self._pieces:
            within = (piece.start <= times) & (times < piece.end)
            if within.any():
                places = (times[within] - piece.start) * piece.rate
                first = int(places[0])
                nearby = piece.samples[min(first, len(piece.samples) - 1) : int(places[-1]) + 2]
                mixed[within] += np.interp(places - first, np.arange(len(nearby)), nearby)
        return mixed.round().clip(-32768, 32767).astype("<i2")


async def record(rate: int, *tracks: Track) -> AsyncIterator[list[NDArray[np.int16]]]:
    """The tracks from now on, in equally long chunks that keep up with the clock."""
    began, done = now(), 0
    async for _ in every(_CHUNK_SECONDS):
        if (due := int((now() - began) * rate)) > done:
            times, done = began + np.arange(done, due) / rate, due
            yield [track.render(times) for track in tracks]
