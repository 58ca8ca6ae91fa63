"""What a voice of our own needs from whatever turns text into sound."""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from robot_controller.errors import ControllerError

Synthesise = Callable[[str], AsyncGenerator[tuple[bytes, int], None]]
"""Turns a text into chunks of 16-bit mono, each with its sample rate. It may be cancelled."""


class VoiceError(ControllerError):
    """A voice of our own cannot speak."""


class Engine(Protocol):
    """One voice of one kind. Equal engines are the same voice, and `str` names it for people."""

    def open(self, tell: Callable[[str], None]) -> AbstractAsyncContextManager[Synthesise]:
        """Make it ready, and `tell` the progress of a download. It fails with `VoiceError`."""
        ...
