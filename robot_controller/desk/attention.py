"""Tells who spoke a stretch of speech, and whether they faced one another."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from robot_controller.desk.tracking import Track

_TURNED_AWAY = 35.0
"""Degrees beyond which a head faces something other than the robot."""
_CLEAR_LEAD = 2.0
"""How many times longer than anyone else someone must have spoken, to count as the speaker."""


@dataclass(frozen=True)
class _Moment:
    at: float
    speaking: tuple[Track, ...]
    conferring: bool


class Attention:
    """Keeps the robot's recent reports of mouths and heads. It has no I/O."""

    def __init__(self) -> None:
        self._moments: deque[_Moment] = deque(maxlen=1000)

    def note(self, present: Sequence[Track], near: Sequence[Track], now: float) -> None:
        speaking = tuple(track for track in present if track.person.speaking)
        moment, last = _Moment(now, speaking, _confer(near)), next(reversed(self._moments), None)
        if not last or (last.speaking, last.conferring) != (moment.speaking, moment.conferring):
            self._moments.append(moment)

    def seconds_spoken(self, began: float, ended: float) -> dict[Track, float]:
        seconds: dict[Track, float] = {}
        for moment, length in self._between(began, ended):
            for track in moment.speaking:
                seconds[track] = seconds.get(track, 0) + length
        return seconds

    def speaker(self, began: float, ended: float) -> Track | None:
        seconds = self.seconds_spoken(began, ended)
        first, second, *_ = (*sorted(seconds.values(), reverse=True), 0, 0)
        return max(seconds, key=seconds.__getitem__) if first > _CLEAR_LEAD * second else None

    def were_conferring(self, began: float, ended: float) -> bool:
        """Whether they faced one another for most of it. A turn to the robot at its end counts."""
        spans = self._between(began, ended)
        conferring = sum(length for moment, length in spans if moment.conferring)
        return conferring > 0.75 * sum(length for _, length in spans)

    def _between(self, began: float, ended: float) -> list[tuple[_Moment, float]]:
        spans = [
            (moment, min(later.at, ended) - max(moment.at, began))
            for moment, later in pairwise([*self._moments, _Moment(ended, (), False)])
        ]
        return [(moment, length) for moment, length in spans if length > 0]


def _confer(near: Sequence[Track]) -> bool:
    """Whether nobody faces the robot, and they do not all look the same way, as at an exhibit."""
    turns = [track.person.turned for track in near]
    sides = Counter(turned > 0 for turned in turns if turned and abs(turned) > _TURNED_AWAY)
    return len(sides) == 2 and sides.total() == len(near)
