"""Decides, without I/O, when someone has arrived and when a visit is over."""

import math
from collections.abc import Sequence
from typing import Literal

from robot_controller.config.dialogue import VisitSettings
from robot_controller.robots.base import Person

_STEP_BACK = 1.0
"""Metres beyond `near` that a visitor may drift without having left."""
_LONG_QUIET = 20.0
"""Seconds of quiet after which someone who comes near is not the person who spoke."""


class Presence:
    """It counts people and ignores their ids, which change from one second to the next."""

    def __init__(self, settings: VisitSettings) -> None:
        self._settings = settings
        self.near = 0
        self._around = 0
        self._known = 0
        """How many of those who are near have had a visit, or are having one."""
        self._all_near_at = self._all_around_at = -math.inf
        self._active_at = self._empty_since = -math.inf
        self._visitor: Literal["unseen", "seen", "out of view"] = "unseen"

    def people(self, people: Sequence[Person], now: float) -> None:
        near = sum(person.distance <= self._settings.near for person in people)
        around = sum(person.distance <= self._settings.near + _STEP_BACK for person in people)
        self._forget_the_departed(now)
        if self._around and not around:
            self._empty_since = now
        self.near, self._around = near, around

    def arrived(self, now: float) -> bool:
        """Whether more people are near than are known."""
        self._forget_the_departed(now)
        return self.near > self._known

    def visit_started(self, now: float) -> None:
        self._active_at, self._known = now, self.near
        self._visitor = "seen" if self._around else "unseen"

    def out_of_touch(self, now: float) -> None:
        """While the robot is away, nobody can be seen to have left."""
        self._empty_since = self._all_near_at = self._all_around_at = now

    def heard(self, now: float) -> None:
        self._active_at = now
        if self._around:
            self._visitor = "seen"
        elif self._visitor == "seen" and now - self._empty_since >= 1.0:
            self._visitor = "out of view"

    def over(self, now: float, *, busy: bool) -> Literal["left", "silence"] | None:
        """Call it regularly during a visit. While the robot is `busy`, there is no silence."""
        if busy:
            self._active_at = now
        quiet, grace = now - self._active_at, self._settings.leave_grace
        if self.arrived(now):
            # Words from someone who has walked out of view are often a goodbye.
            if quiet >= (grace if self._visitor == "out of view" else max(grace, _LONG_QUIET)):
                return "left"
            self._known = self.near
        if self.near:
            self._visitor = "seen"
        if self._visitor == "seen" and not self._around and now - self._empty_since >= grace:
            return "left"
        return "silence" if quiet >= self._settings.silence else None

    def _forget_the_departed(self, now: float) -> None:
        if self._around >= self._known:
            self._all_around_at = now
        elif now - self._all_around_at >= self._settings.leave_grace:
            self._known = self._around
        if self.near >= self._known:
            self._all_near_at = now
        elif now - self._all_near_at >= max(self._settings.leave_grace, _LONG_QUIET):
            self._known = self.near
