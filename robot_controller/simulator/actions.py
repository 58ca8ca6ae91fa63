"""What an onlooker would see and hear the simulated robot do."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from robot_controller.concurrency import Channel, now

Kind = Literal[
    "say",  # the text, as soon as it was asked for
    "sound_started",  # the text
    "audio",  # the sample rate of the `pcm` that plays now; only subscribers get these
    "sound_ended",  # the words that came out
    "listening",  # "on" or "off"
    "gaze",  # "closest", "nobody", a user's id, or "x,y,z" in metres
    "gesture",  # its name
    "led",  # "#RRGGBB"
    "voice",  # its id
    "face",  # its id
]

STREAMED = "(streamed sound)"
"""Stands for the text of speech that a client sent as sound."""


@dataclass(frozen=True)
class Action:
    """One thing that the robot did."""

    at: float
    """On the clock of `concurrency.now`."""
    kind: Kind
    text: str
    pcm: bytes = b""
    """16-bit little-endian mono."""


class ActionLog:
    """It keeps the latest actions, and passes each to the subscribers."""

    def __init__(self) -> None:
        self.recent: deque[Action] = deque(maxlen=10_000)
        self._subscribers: list[Channel[Action]] = []

    def add(self, kind: Kind, text: str) -> None:
        action = Action(now(), kind, text)
        self.recent.append(action)
        self._tell(action)

    def play(self, pcm: bytes, sample_rate: int) -> None:
        self._tell(Action(now(), "audio", str(sample_rate), pcm))

    def _tell(self, action: Action) -> None:
        for subscriber in self._subscribers:
            subscriber.put(action)

    @contextmanager
    def subscribe(self) -> Iterator[Channel[Action]]:
        channel: Channel[Action] = Channel(1000)
        self._subscribers.append(channel)
        try:
            yield channel
        finally:
            self._subscribers.remove(channel)
