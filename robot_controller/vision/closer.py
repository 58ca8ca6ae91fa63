"""Cuts a region that a model named out of a camera's own pixels."""

from robot_controller.content import Picture
from robot_controller.text.words import words_of
from robot_controller.vision.images import Pixels, picture_of, pixels_of

WIDTH = 1024
_LARGEST_FRAME = 4096
_SHARE = 0.55
"""Of each side. Regions overlap, so that nothing lies only on an edge."""


def close_up(original: bytes | Pixels, region: str) -> Picture:
    """Words that name no side, such as "the badge", mean the centre."""
    pixels = pixels_of(original, _LARGEST_FRAME) if isinstance(original, bytes) else original
    words = set(words_of(region))
    rows = _span(pixels.shape[0], words & {"top", "upper"}, words & {"bottom", "lower"})
    columns = _span(pixels.shape[1], words & {"left"}, words & {"right"})
    return picture_of(pixels[rows, columns], WIDTH)


def _span(length: int, at_start: set[str], at_end: set[str]) -> slice:
    size = max(1, round(length * _SHARE))
    start = 0 if at_start else length - size if at_end else (length - size) // 2
    return slice(start, start + size)
