"""Compares two frames, and tells what is new from what has only moved or been lit differently."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from robot_controller.vision.images import Pixels, pixels_of, resize

Mask = NDArray[np.bool_]
Colours = NDArray[np.float32]
Bins = NDArray[np.intp]

CELLS = 4800
"""Frames are compared on a grid of about this many cells, which averages sensor noise away."""
VISIBLE = 8.0
"""The distance between two colours at which a cell has changed, in CIELAB units."""
LIGHTNESS_WEIGHT = 0.7
"""Shadows change lightness and little else, so it counts for less."""
SMALLEST_THING = 0.0075
"""The share of the frame that a new colour must cover."""
SMALLEST_AMID_MOVEMENT = (0.0125, 0.035)
"""The same, for a colour that is also moving about, as that of hands does: from a small patch to
a large one."""
SURPLUS = 1.2
"""A colour may have come if this many times more cells took it on than lost it."""
FOREIGN = 12.0
"""At this many times, it surely did."""
LARGEST_HANDS = 0.04
ALIKE = 16.0
"""The distance between the colours of one thing in two places."""

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_BIN = 4
_BINS = (64, 64, 18)  # a, b and weighted lightness
# How far a colour may stray, in bins, and still be taken for the same thing in another place.
_CHROMA_SPREAD = 1.25
_LIGHTNESS_SPREAD = 1.5
_LEVELS = np.arange(_BINS[2], dtype=np.float32)
_LIGHTNESS_BLUR = np.exp(-0.5 * ((_LEVELS[:, None] - _LEVELS) / _LIGHTNESS_SPREAD) ** 2)


@dataclass(frozen=True, eq=False)
class View:
    at: float
    pixels: Pixels
    grid: Pixels
    original: bytes | Pixels
    """The frame as the camera gave it."""

    @classmethod
    def of(cls, frame: bytes | Pixels, at: float, width: int = 512) -> "View":
        """Raises `BadFrame`."""
        pixels = pixels_of(frame, width)
        if not isinstance(frame, bytes):  # the camera may reuse its buffer
            frame = pixels if pixels.shape == frame.shape else frame.copy()
        columns = round(math.sqrt(CELLS * pixels.shape[1] / pixels.shape[0]))
        return cls(at, pixels, resize(pixels, columns, CELLS // columns), frame)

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


@dataclass(frozen=True, eq=False)
class Thing:
    cells: Mask
    came: bool
    """Or else it went."""
    size: float
    """How much of the frame is surely new, as a share."""
    colour: Colours
    may_be_a_hand: bool

    def resembles(self, other: "Thing") -> bool:
        return self.came == other.came and bool(np.linalg.norm(self.colour - other.colour) < ALIKE)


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

    @property
    def things(self) -> list[Thing]:
        """What came or went, other than hands."""
        return [thing for thing in self._found if not thing.may_be_a_hand]

    @property
    def hands(self) -> list[Thing]:
        """What came and is either a hand or a small thing of that colour."""
        return [thing for thing in self._found if thing.may_be_a_hand and thing.came]

    @cached_property
    def _found(self) -> list[Thing]:
        """The solid patches whose colours are not accounted for elsewhere.

        Swaying changes only thin outlines, a hand that moves leaves as much of its colour behind
        as it brings, and an arm that comes out from behind the body is joined to it.
        """
        if self.share < SMALLEST_THING:
            return []
        before, after = _bins(self._before[self.changed]), _bins(self._after[self.changed])
        lost, gained = _amounts(before), _amounts(after)
        return [
            *self._things(after, gained, lost, came=True),
            *self._things(before, lost, gained, came=False),
        ]

    def _things(self, bins: Bins, more: Colours, less: Colours, *, came: bool) -> Iterator[Thing]:
        """Those in one frame, given how much of each colour it and the other frame have."""
        with_it, without = (self._after, self._before) if came else (self._before, self._after)
        unclaimed = np.ones(len(bins), bool)
        # Foreign colours go first, lest a thing be lost in the movement that it touches.
        for surplus in (FOREIGN, SURPLUS):
            for patch in self._patches(unclaimed & (more[bins] > surplus * less[bins])):
                own = bins[patch[self.changed]]
                if not len(own):
                    continue
                new = np.clip((more[own] - less[own]) / _amounts(own)[own], 0, 1).sum()
                size = new / patch.size * _separateness(patch, with_it, without)
                moving = float(np.median(less[own] / more[own]))
                # The more of a colour moves, the more of it seems new by chance.
                doubt = np.clip(0.65 * patch.mean(), *SMALLEST_AMID_MOVEMENT)
                if size >= np.interp(moving, (0, 0.15), (SMALLEST_THING, doubt)):
                    unclaimed &= ~patch[self.changed]
                    colour = np.median(with_it[patch], axis=0)
                    yield Thing(patch, came, size, colour, _is_like_a_hand(colour, size, without))

    def _patches(self, among_changed: Mask) -> Iterator[Mask]:
        cells = np.zeros(self.changed.shape, np.uint8)
        cells[self.changed] = among_changed
        # Lettering on a label blurs into the colour behind it, and must not cut the label in two.
        filled = cv2.morphologyEx(cells, cv2.MORPH_CLOSE, _NEIGHBOURS)
        solid = cv2.morphologyEx(filled, cv2.MORPH_OPEN, _NEIGHBOURS)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
        for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= SMALLEST_THING * solid.size):
            yield labels == label + 1


def with_margin(cells: Mask) -> Mask:
    return np.asarray(cv2.dilate(cells.view(np.uint8), _NEIGHBOURS), bool)


def _is_like_a_hand(colour: Colours, size: float, without: Colours) -> bool:
    """Small, of the hue that skin of any shade has, and like a face that was there already."""
    a, b = colour[1:] - 128
    is_skin = 15 < math.degrees(math.atan2(b, a)) < 72 and 5 < math.hypot(a, b) < 40
    if size > LARGEST_HANDS or not is_skin:
        return False
    alike = np.linalg.norm(without - colour, axis=2) < VISIBLE
    return bool(alike.mean() > SMALLEST_THING / 2)


def _separateness(cells: Mask, with_it: Colours, without: Colours) -> float:
    """From 1 for a patch with an edge all round, to 0 for one that runs into its surroundings."""
    margin = with_margin(cells)
    ring = with_margin(margin) & ~margin
    if not ring.any():
        return 1.0
    weights = cells.astype(np.float32)[..., None]
    total = cv2.blur(weights, (7, 7))[ring][:, None]
    inside, hidden = (cv2.blur(each * weights, (7, 7))[ring] / total for each in (with_it, without))
    # A faint thing has a faint edge, so each stretch is judged by what it hides there.
    edge = np.linalg.norm(with_it[ring] - inside, axis=1)
    joined = edge < np.clip(0.55 * np.linalg.norm(inside - hidden, axis=1), VISIBLE, 28)
    return float(np.interp(joined.mean(), (0.1, 0.5, 0.8), (1, 0.1, 0)))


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


def _bins(colours: Colours) -> Bins:
    lightness, a, b = (colours / _BIN).astype(np.intp).T
    return np.asarray(np.ravel_multi_index((a, b, lightness), _BINS))


def _amounts(bins: Bins) -> Colours:
    """For each bin of colours, how many of the cells are of about that colour."""
    counts = np.bincount(bins, minlength=math.prod(_BINS)).astype(np.float32).reshape(_BINS)
    amounts = cv2.GaussianBlur(counts, (0, 0), _CHROMA_SPREAD) @ _LIGHTNESS_BLUR
    return np.asarray(amounts, np.float32).ravel()
