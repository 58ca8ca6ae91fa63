"""The camera's and the microphone's streams over the Realtime API."""

import asyncio
import base64
import contextlib
from collections.abc import Callable
from typing import Any, NoReturn

from robot_controller.robots.base import Sound
from robot_controller.robots.furhat.realtime.link import Json, RealtimeLink

_LONGEST_LAG = 0.25
"""In seconds. A channel that falls further behind the other is taken to be silent."""


async def read_stream(
    link: RealtimeLink, name: str, take: Callable[[Json], None], **fields: Any
) -> NoReturn:
    """Pass on each message of a stream, and ask for it again whenever it dries up."""
    flowing = False

    def receive(message: Json) -> None:
        nonlocal flowing
        if message["type"] == f"response.{name}.data":
            with contextlib.suppress(KeyError, TypeError, ValueError):
                take(message)
                flowing = True

    with link.receiving(receive):
        while True:
            if not flowing:
                await link.send(f"{name}.start", **fields)
            flowing = False
            await asyncio.sleep(link.patience.answer)


class ChannelPairing:
    """Lines up the two channels, whether a robot sends them together, apart or only one."""

    def __init__(self, sample_rate: int) -> None:
        self._longest_lag = 2 * int(sample_rate * _LONGEST_LAG)
        self._microphone = self._speaker = b""

    def add(self, message: Json) -> Sound | None:
        microphone = self._microphone + base64.b64decode(message.get("microphone") or "")
        speaker = self._speaker + base64.b64decode(message.get("speaker") or "")
        size, longer = sorted((len(microphone), len(speaker)))
        size = (longer if longer - size > self._longest_lag else size) // 2 * 2
        self._microphone, self._speaker = microphone[size:], speaker[size:]
        if not size:
            return None
        return Sound(microphone[:size].ljust(size, b"\0"), speaker[:size].ljust(size, b"\0"))
