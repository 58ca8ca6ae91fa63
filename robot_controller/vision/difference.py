"""Compares two frames, and tells what is new from what has only moved or been lit differently."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_controller.vision.images import Pixels, resize

Mask = NDArray[np.bool_]
Colours = NDArray[np.float32]

CELLS = 4800
"""Frames are compared on a grid of about this many cells, which averages sensor noise away."""
VISIBLE = 9.0
"""The distance between two colours at which a cell has changed, in CIELAB units."""
ALIKE = 14.0
"""The distance within which two colours may be the same thing in another place."""
LIGHTNESS_WEIGHT = 0.7
"""Shadows change lightness and little else, so it counts for less."""
NEW_THING = 0.008
"""The share of the frame that a patch of new colour must cover."""
_SOLID = np.ones((3, 3), np.uint8)
_SAMPLES = 48


@dataclass(frozen=True, eq=False)
class View:
    at: float
    pixels: Pixels
    grid: Pixels

    @classmethod
    def of(cls, pixels: Pixels, at: float) -> "View":
        columns = round(math.sqrt(CELLS * pixels.shape[1] / pixels.shape[0]))
        return cls(at, pixels, resize(pixels, columns, CELLS // columns))

    def sharpness(self, where: Mask) -> float:
        """The strength of the finest detail in the box around some cells."""
        left, top, width, height = (
            round(edge * self.pixels.shape[1] / where.shape[1])
            for edge in cv2.boundingRect(where.view(np.uint8))
        )
        patch = self.pixels[top : top + height, left : left + width]
        if not patch.size:
            return 0.0
        return float(cv2.meanStdDev(cv2.Laplacian(patch, cv2.CV_16S))[1].max())


class Difference:
    """Between two grids of the same shape, apart from exposure and white balance."""

    def __init__(self, before: Pixels, after: Pixels) -> None:
        gain = _gain(before, after)
        # Brightening the darker one clips its highlights just as the camera does.
        self._before = _colours(before, np.maximum(gain, 1))
        self._after = _colours(after, np.maximum(1 / gain, 1))
        step = self._after - self._before
        self.changed: Mask = np.einsum("ijk,ijk->ij", step, step) > VISIBLE**2

    @property
    def share(self) -> float:
        return float(self.changed.mean())

    @cached_property
    def new_things(self) -> list[Mask]:
        """Solid patches whose colours did not come from elsewhere in the frame.

        Swaying changes only thin outlines, and a hand that moves leaves as much of its colour
        behind as it brings. Something that enters or leaves does neither.
        """
        solid = cv2.morphologyEx(self.changed.view(np.uint8), cv2.MORPH_OPEN, _SOLID)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
        least = NEW_THING * solid.size
        large = np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= least) + 1
        patches = (labels == label for label in large)
        return [patch for patch in patches if self._surplus(patch) >= least]

    def _surplus(self, patch: Mask) -> float:
        """How many of the patch's cells are left once those that may have moved there are taken."""
        colours = _sample(self._after[patch], _SAMPLES)
        gained = _count_alike(colours, self._after[self.changed])
        lost = _count_alike(colours, self._before[self.changed])
        here = _count_alike(colours, self._after[patch])
        return float(np.clip((gained - lost) / here, 0, 1).mean() * patch.sum())


def _gain(before: Pixels, after: Pixels) -> Colours:
    """By how much each channel of most of the picture got brighter, within what a camera does."""
    ratios = (after[::3, ::3] + np.float32(4)) / (before[::3, ::3] + np.float32(4))
    channels = np.sort(ratios.reshape(-1, 3), axis=0)[ratios.size // 6]
    exposure = channels.mean()
    gain: Colours = np.clip(exposure, 0.6, 1.6) * np.clip(channels / exposure, 0.9, 1.1)
    return gain


def _colours(grid: Pixels, gain: Colours) -> Colours:
    lab = cv2.cvtColor(cv2.transform(grid, np.diag(gain)), cv2.COLOR_BGR2Lab)
    weights = np.diag(np.array([LIGHTNESS_WEIGHT * 100 / 255, 1, 1], np.float32))
    return np.asarray(cv2.transform(lab.astype(np.float32), weights), np.float32)


def _sample(colours: Colours, most: int) -> Colours:
    return colours[np.linspace(0, len(colours) - 1, min(most, len(colours))).astype(int)]


def _count_alike(colours: Colours, among: Colours) -> NDArray[np.intp]:
    squares = sum((colours[:, None, axis] - among[None, :, axis]) ** 2 for axis in range(3))
    counts: NDArray[np.intp] = np.count_nonzero(squares < ALIKE**2, axis=1)
    return counts
