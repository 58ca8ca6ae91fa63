"""Decides, without I/O, when someone has arrived and when a visit is over."""

import math
from collections.abc import Sequence
from typing import Literal

from robot_controller.config.dialogue import VisitSettings
from robot_controller.robots.base import Person

_STEP_BACK = 1.0
"""Metres beyond `near` that a visitor may drift without having left."""
_UNSEEN_SPEAKER_GONE = 20.0
"""Seconds of quiet after which someone who comes near is not the unseen person who spoke."""


class Presence:
    """It counts people and ignores their ids, which change from one second to the next."""

    def __init__(self, settings: VisitSettings) -> None:
        self._settings = settings
        self.near = 0
        self._around = 0
        self._changed_at = -math.inf
        self._active_at = -math.inf
        self._seen = False
        self._empty_since = -math.inf
        self._bystanders = 0

    def people(self, people: Sequence[Person], now: float) -> None:
        near = sum(person.distance <= self._settings.near for person in people)
        around = sum(person.distance <= self._settings.near + _STEP_BACK for person in people)
        self._forget_bystanders(now)
        if around != self._around:
            self._changed_at = now
        if self._around and not around:
            self._empty_since = now
        self.near, self._around = near, around

    def arrived(self, now: float) -> bool:
        """Whether someone is near who was not already there when the last visit ended."""
        self._forget_bystanders(now)
        return self.near > self._bystanders

    def visit_started(self, now: float) -> None:
        self._active_at, self._seen = now, self._around > 0

    def visit_ended(self) -> None:
        self._bystanders = self.near if self._seen else 0

    def heard(self, now: float) -> None:
        self._active_at = now
        self._seen = self._around > 0 or (self._seen and now - self._empty_since < 1.0)

    def over(self, now: float, *, busy: bool) -> Literal["left", "silence"] | None:
        """Call it regularly during a visit. While the robot is `busy`, there is no silence."""
        quiet = 0.0 if busy else now - self._active_at
        if busy:
            self._active_at = now
        if self.near and not self._seen:
            if quiet >= _UNSEEN_SPEAKER_GONE:
                return "left"
            self._seen = True
        if (
            self._seen
            and not self._around
            and now - self._empty_since >= self._settings.leave_grace
        ):
            return "left"
        return "silence" if quiet >= self._settings.silence else None

    def _forget_bystanders(self, now: float) -> None:
        if now - self._changed_at >= self._settings.leave_grace:
            self._bystanders = min(self._bystanders, self._around)
