"""Turns what a connection reports into the events that the dialogue is promised."""

import asyncio

from robot_controller.concurrency import Channel
from robot_controller.robots.base import (
    Disconnected,
    PeopleSeen,
    Person,
    RobotEvent,
    Transcript,
    VoiceHeard,
)
from robot_controller.robots.wishes import Wishes

_MATERIAL_STEP = 0.1
"""In metres. Smaller moves are the tracker's noise."""
_WITHDRAWN = Transcript("")


class Perception:
    def __init__(self, wishes: Wishes, stretch_patience: float) -> None:
        self.events: Channel[RobotEvent] = Channel(1000)
        self._wishes, self._stretch_patience = wishes, stretch_patience
        self._stretch_deadline: asyncio.TimerHandle | None = None

    def take(self, event: RobotEvent) -> None:
        match event:
            case VoiceHeard() | Transcript():
                self._hear(event)
            case PeopleSeen(people):
                if _differ(people, self._wishes.people):
                    self._wishes.people = people
                    self._wishes.update()
                    self.events.put(event)
            case Disconnected():
                self.end_stretch()
                self._wishes.people = None
                self.events.put(event)
            case _:
                self.events.put(event)

    def end_stretch(self, final: Transcript = _WITHDRAWN) -> None:
        """End a stretch of speech whose final transcript will not come."""
        if self._stretch_deadline is not None:
            self._stretch_deadline.cancel()
            self._stretch_deadline = None
            self.events.put(final)

    def _hear(self, event: VoiceHeard | Transcript) -> None:
        if (setup := self._wishes.microphone.value) is None:
            return
        if self._stretch_deadline is not None:
            self._stretch_deadline.cancel()
            self._stretch_deadline = None
        if isinstance(event, VoiceHeard) or not event.final:
            # After this much silence the words so far are all there is, and deserve an answer.
            silence = setup.end_silence + self._stretch_patience
            words = event.text if isinstance(event, Transcript) else ""
            self._stretch_deadline = asyncio.get_running_loop().call_later(
                silence, self.end_stretch, Transcript(words, silence=silence)
            )
        self.events.put(event)


def _differ(people: tuple[Person, ...], before: tuple[Person, ...] | None) -> bool:
    if before is None or len(people) != len(before):
        return True
    return any(
        (new.id, new.speaking) != (old.id, old.speaking)
        or abs(new.distance - old.distance) >= _MATERIAL_STEP
        for new, old in zip(people, before, strict=True)
    )
