"""Tells people apart by the colours of their clothes. Faces are never measured."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_controller.vision.images import Pixels

Box = tuple[float, float, float, float]

# Distances in CIELAB.
_SAME, _DIFFERENT = 10.0, 18.0
_COLOURLESS = 15.0
_LIGHTNESS_WEIGHT = 0.6
"""A camera's exposure changes lightness most, so it counts for less."""

_FEWEST_CELLS = 20
_LEARNING_RATE = 1 / 3000
"""At ten frames a second, what stands still for half a minute becomes background."""
_FIGURE_SHARES = (0.02, 0.6)
"""Of the frame. Less is no visitor, and more is a change of light."""
_FIELD_OF_VIEW, _BEARING_SLACK = 70, 15
"""In degrees. The slack allows for the first being a guess."""


@dataclass(frozen=True, eq=False)
class Clothes:
    """The quartiles of lightness and of the two axes of colour, over a patch of someone's chest."""

    quartiles: NDArray[np.float64]

    @classmethod
    def of(cls, cells: Pixels) -> Self | None:
        if cells.size < 3 * _FEWEST_CELLS:
            return None
        lab = cv2.cvtColor(cells.reshape(1, -1, 3), cv2.COLOR_BGR2Lab)[0]
        quartiles = np.sort(lab, axis=0)[len(lab) * np.arange(1, 4) // 4]
        return cls((quartiles - np.array([0, 128, 128])) * [_LIGHTNESS_WEIGHT * 100 / 255, 1, 1])

    def matches(self, other: Self) -> bool | None:
        distance = np.linalg.norm(self.quartiles - other.quartiles, axis=1).mean()
        if distance > _DIFFERENT:
            return False
        # So many people wear black, grey or white that sharing those proves nothing.
        is_telling = np.linalg.norm(self.quartiles[1, 1:]) > _COLOURLESS
        return True if distance < _SAME and is_telling else None


def below_face(grid: Pixels, face: Box) -> Clothes | None:
    left, top, width, height = np.multiply(face, grid.shape[1::-1] * 2)
    edges = (top + 1.5 * height, top + 3 * height, left - width / 4, left + 1.25 * width)
    first, last, start, end = np.nan_to_num(edges).clip(0, grid.size).round().astype(int)
    return Clothes.of(grid[first:last, start:end])


class Figures:
    """Finds a person whose face has no box, as what stands before the learnt background."""

    def __init__(self) -> None:
        self._background = cv2.createBackgroundSubtractorMOG2(varThreshold=50, detectShadows=False)
        self._grid = self._in_front = np.zeros((1, 1), np.uint8)

    def see(self, grid: Pixels) -> None:
        self._grid = grid
        self._in_front = np.asarray(self._background.apply(grid, None, _LEARNING_RATE), np.uint8)

    def clothes(self, bearing: float | None) -> Clothes | None:
        """Those of the one figure that stands at that bearing, to either side."""
        least, most = (share * self._in_front.size for share in _FIGURE_SHARES)
        if np.count_nonzero(self._in_front) > most:
            return None
        solid = cv2.morphologyEx(self._in_front, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        count, labels, stats, centres = cv2.connectedComponentsWithStats(solid)
        aside = abs(centres[:, 0] / solid.shape[1] - 0.5) * _FIELD_OF_VIEW
        figures = [
            label
            for label in range(1, count)
            if stats[label, cv2.CC_STAT_AREA] >= least
            and (bearing is None or abs(aside[label] - abs(bearing)) < _BEARING_SLACK)
        ]
        return self._chest_of(labels == figures[0]) if len(figures) == 1 else None

    def _chest_of(self, figure: NDArray[np.bool_]) -> Clothes | None:
        """From the shoulders down. A shape without a narrower head on top is not trusted."""
        widths = figure.sum(axis=1)
        rows = np.flatnonzero(widths)
        shoulders = int(np.argmax(widths >= 0.8 * widths.max()))
        head = widths[rows[0] : shoulders]
        if len(head) < 0.12 * len(rows) or np.median(head) > 0.55 * widths.max():
            return None
        chest = slice(shoulders + 1, shoulders + 1 + max(2, int(widths.max()) * 2 // 3))
        return Clothes.of(self._grid[chest][figure[chest]])
