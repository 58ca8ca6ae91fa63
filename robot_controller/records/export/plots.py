"""The geometry of a box plot, in fractions of its axis. A template draws it as SVG."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_MOST_DOTS = 300


@dataclass(frozen=True)
class Box:
    """One group's values in a plot."""

    label: str
    count: int
    low: float
    """The 5th percentile, as `high` is the 95th."""
    lower_quartile: float
    median: float
    upper_quartile: float
    high: float
    dots: Sequence[float]
    """Every value, or an evenly spaced sample that includes both extremes."""


@dataclass(frozen=True)
class Plot:
    """Boxes along one axis."""

    title: str
    ticks: Sequence[float]
    boxes: Sequence[Box]

    def along(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def box_plot(title: str, groups: Mapping[str, Sequence[float]]) -> Plot:
    boxes = [_box(label, sorted(values)) for label, values in groups.items() if values]
    extremes = [0, *(value for box in boxes for value in (box.dots[0], box.dots[-1]))]
    return Plot(title, _ticks(min(extremes), max(extremes)), boxes)


def _box(label: str, values: list[float]) -> Box:
    enough = values if len(values) > 1 else values * 2
    twentieths = statistics.quantiles(enough, n=20, method="inclusive")
    low, lower, median, upper, high = (twentieths[index] for index in (0, 4, 9, 14, 18))
    dots = [*values[: -1 : math.ceil(len(values) / _MOST_DOTS)], values[-1]]
    return Box(label, len(values), low, lower, median, upper, high, dots)


def _ticks(low: float, high: float) -> list[float]:
    """At most seven round numbers that span the range."""
    high = high if high > low else low + 1
    magnitude = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(n * magnitude for n in (1, 2, 5, 10) if (high - low) / (n * magnitude) <= 5)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
