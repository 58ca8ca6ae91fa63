"""What the operator has told the robot for one visitor."""

import math
from collections import deque
from dataclasses import dataclass, field

from robot_controller.commands import Note, Steer
from robot_controller.errors import CommandError
from robot_controller.events import Mode
from robot_controller.text.language import Language

_EARLY_NOTE_LIFETIME = 120.0
MAX_READINGS = 50


@dataclass(frozen=True)
class _Reading:
    """A note that a later one replaces, or that expires."""

    line: str
    expires: float
    lasting: bool


@dataclass
class Instructions:
    """Steering, notes, language and mode. They go with the visitor, but for those that last."""

    kept: str | None = None
    once: str | None = None
    language: Language | None = None
    mode: Mode | None = None
    """Set by a condition or a phase, in place of the operator's."""
    chosen_mode: Mode | None = None
    """The last that the operator set during this visit."""
    changed_standing_mode: bool = False
    _readings: dict[str, _Reading] = field(default_factory=dict)
    _early_notes: deque[tuple[float, str]] = field(default_factory=lambda: deque(maxlen=50))

    @property
    def steering(self) -> str | None:
        return "\n".join(filter(None, (self.kept, self.once))) or None

    def steer(self, command: Steer) -> None:
        if not command.text:
            self.kept = self.once = None
        elif command.keep:
            self.kept = command.text
        else:
            self.once = command.text

    def spend(self, steering: str | None) -> None:
        """A reply that followed this steering was spoken."""
        if steering == self.steering:
            self.once = None

    def read(self, note: Note, now: float, *, lasting: bool) -> None:
        key = note.key or note.text
        readings = {k: r for k, r in self._readings.items() if k != key and r.expires > now}
        if len(readings) >= MAX_READINGS:
            raise CommandError(f"{MAX_READINGS} notes with a key or an expiry already stand.")
        lasting |= key in self._readings and self._readings[key].lasting
        line = f"{note.key}: {note.text}" if note.key else note.text
        expires = now + (note.seconds or math.inf)
        self._readings = readings | {key: _Reading(line, expires, lasting and bool(note.key))}

    def readings(self, now: float) -> list[str]:
        return [f"You are told: {r.line}" for r in self._readings.values() if r.expires > now]

    def hold(self, text: str, now: float, *, named: bool) -> None:
        """Keep a note for a visit that has yet to start. Unless they are `named`, it expires."""
        self._early_notes.append((math.inf if named else now + _EARLY_NOTE_LIFETIME, text))

    def take_notes(self, now: float) -> list[str]:
        notes = [text for expires, text in self._early_notes if expires > now]
        self._early_notes.clear()
        return notes

    def for_next_visitor(self, kept: str | None) -> "Instructions":
        lasting = {key: r for key, r in self._readings.items() if r.lasting}
        return Instructions(kept, _readings=lasting)
