"""Counts when passers-by came, for how long and in which languages, without their words."""

import bisect
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from robot_controller.records.export.spans import Span
from robot_controller.records.reading import Record

_LENGTHS = {
    "Under 30 s": 30,
    "30 s to 1 min": 60,
    "1 to 2 min": 120,
    "2 to 5 min": 300,
    "5 to 10 min": 600,
    "10 min or more": float("inf"),
}


@dataclass
class Attendance:
    by_hour: list[int] = field(default_factory=lambda: [0] * 24)
    """By the local hour at which they began."""
    lengths: list[float] = field(default_factory=list)
    by_language: Counter[str] = field(default_factory=Counter)
    """A visit counts once for each language in which its visitors spoke."""

    def add(self, record: Record, turns: Iterable[Span], seconds: float) -> None:
        self.by_hour[record.local_start.hour] += 1
        self.lengths.append(seconds)
        spoken = {span.turn.language for span in turns if span.turn.heard_words}
        self.by_language.update(sorted(spoken) or ["Nobody spoke"])

    @property
    def by_length(self) -> list[tuple[str, int]]:
        limits = list(_LENGTHS.values())
        counts = Counter(bisect.bisect(limits, seconds) for seconds in self.lengths)
        return [(label, counts[place]) for place, label in enumerate(_LENGTHS)]
