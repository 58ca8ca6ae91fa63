"""Changes the sample rate of a stream."""

import numpy as np


class Resampler:
    """Interpolates 16-bit mono linearly, without drift or a click between chunks."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self.source_rate, self._target_rate = source_rate, target_rate
        self._taken = self._given = 0
        self._last = np.zeros(1, "<i2")

    def convert(self, pcm: bytes) -> bytes:
        if self.source_rate == self._target_rate:
            return pcm
        samples = np.concatenate([self._last, np.frombuffer(pcm, "<i2")])
        start, self._taken = self._taken, self._taken + len(samples) - 1
        given, self._given = self._given, self._taken * self._target_rate // self.source_rate
        places = (
            np.arange(given + 1, self._given + 1) * (self.source_rate / self._target_rate) - start
        )
        self._last = samples[-1:]
        return bytes(np.interp(places, np.arange(len(samples)), samples).astype("<i2"))
