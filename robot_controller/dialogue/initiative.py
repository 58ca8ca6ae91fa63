"""Decides, without I/O, when the robot speaks first."""

import math

from robot_controller.config.dialogue import VisitSettings
from robot_controller.dialogue.turn import Turn

_HELD_UP = 2.0
"""Seconds of silence after something new comes into view, before the robot remarks on it."""


class Initiative:
    """Keeps count of one visit's greeting, of those who join it, and of things held up."""

    def __init__(self, settings: VisitSettings) -> None:
        self._settings = settings
        self.may_greet = settings.greet
        self._joiners = 0
        self._remark_at, self._remarked_at = math.inf, -math.inf

    def someone_spoke(self) -> None:
        self.may_greet, self._remark_at = False, math.inf

    def view_changed(self, now: float, *, is_news: bool) -> None:
        self._remark_at = now + _HELD_UP if is_news and self._settings.remarks else math.inf

    def take(self, now: float, *, anyone_near: bool, joiners: int) -> Turn | None:
        """The turn that is due, if there is one. Ask while nobody is speaking or waiting."""
        if self.may_greet and anyone_near:
            self.may_greet = False
            return Turn("greeting", now, cue="greet")
        if joiners > self._joiners and self._settings.greet:
            self._joiners = joiners
            return Turn("remark", now, cue="joined")
        if now >= max(self._remark_at, self._remarked_at + self._settings.remark_interval):
            self._remark_at, self._remarked_at = math.inf, now
            return Turn("remark", now, cue="remark")
        return None
