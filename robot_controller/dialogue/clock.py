"""A visit's own time, and where its protocol stood when."""

import math
from collections import deque

from robot_controller.events import Position


class VisitClock:
    """Counts only the seconds in which the robot was there and not paused. It has no I/O."""

    def __init__(self, now: float) -> None:
        self.runs = False
        self._elapsed, self._read_at = 0.0, now
        self._positions: deque[tuple[float, Position | None]] = deque([(-math.inf, None)], 20)

    def elapsed(self, now: float) -> float:
        return self._elapsed + (now - self._read_at) * self.runs

    def let_run(self, runs: bool, now: float) -> None:
        self._elapsed, self._read_at, self.runs = self.elapsed(now), now, runs

    def moved_to(self, position: Position | None, now: float) -> None:
        self._positions.append((now, position))

    def position_at(self, moment: float, present: Position | None) -> Position | None:
        """Where the protocol stood then. If it has not moved since, that is `present`."""
        earlier = [position for since, position in self._positions if since <= moment]
        return present if len(earlier) == len(self._positions) else next(reversed(earlier), None)
