"""Speech as sound, on its way from whatever makes it to the robot that plays it."""

import asyncio
from typing import Literal


class Clip:
    """Speech as 16-bit little-endian mono, which can be played while it is still being made."""

    def __init__(self) -> None:
        self.pcm = bytearray()
        self.sample_rate = 24000
        self.text = ""
        """Its words so far, if they come with the sound and are not known before it."""
        self.state: Literal["growing", "whole", "cut"] = "growing"
        self._changed = asyncio.Event()

    @property
    def seconds(self) -> float:
        return len(self.pcm) / 2 / self.sample_rate

    def add(self, pcm: bytes, sample_rate: int) -> None:
        self.pcm += pcm
        self.sample_rate = sample_rate
        self._changed.set()

    def end(self, *, whole: bool) -> None:
        """No more will come. Only the first call counts."""
        if self.state == "growing":
            self.state = "whole" if whole else "cut"
            self._changed.set()

    async def read(self, start: int, most: int) -> bytes:
        """Wait for whole samples from that byte on. At the end, there are none."""
        while len(self.pcm) - start < 2 and self.state == "growing":
            self._changed.clear()
            await self._changed.wait()
        return bytes(self.pcm[start : start + min(most, len(self.pcm) - start) // 2 * 2])

    async def until_ended(self) -> None:
        while self.state == "growing":
            self._changed.clear()
            await self._changed.wait()
