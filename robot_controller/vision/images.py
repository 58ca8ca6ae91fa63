"""Decodes, crops, shrinks and encodes frames. Call these off the event loop."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from robot_controller.content import Picture
from robot_controller.text.words import words_of

Pixels = NDArray[np.uint8]
"""Rows of blue, green and red."""

MAX_PIXELS = 70_000_000
MAX_ASPECT = 16
JPEG_QUALITY = 85
_SIDEWAYS = (5, 6, 7, 8)
_CLOSE_UP_WIDTH, _LARGEST_FRAME = 1024, 4096
_REGION = 0.55
"""A region's share of each side. Regions overlap, so that nothing lies only on an edge."""

# The pictures are small, and waking OpenCV's thread pool costs more than it saves.
cv2.setNumThreads(1)


class BadFrame(ValueError):
    """The message completes "The picture is ..."."""


def encode_jpeg(pixels: Pixels) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def picture_of(pixels: Pixels, width: int) -> Picture:
    """At that width, or at its own if that is less."""
    if pixels.shape[1] > width:
        pixels = resize(pixels, width, round(pixels.shape[0] * width / pixels.shape[1]))
    return Picture.of(encode_jpeg(pixels), pixels.shape[1], pixels.shape[0])


def close_up(original: bytes | Pixels, region: str) -> Picture:
    """The region that a model named. Words that name no side, such as "badge", mean the centre."""
    pixels = pixels_of(original, _LARGEST_FRAME) if isinstance(original, bytes) else original
    words = set(words_of(region))
    rows = _span(pixels.shape[0], words & {"top", "upper"}, words & {"bottom", "lower"})
    columns = _span(pixels.shape[1], words & {"left"}, words & {"right"})
    return picture_of(pixels[rows, columns], _CLOSE_UP_WIDTH)


def _span(length: int, at_start: set[str], at_end: set[str]) -> slice:
    size = max(1, round(length * _REGION))
    start = 0 if at_start else length - size if at_end else (length - size) // 2
    return slice(start, start + size)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    halved = _halve_towards(pixels, width)
    return cast(Pixels, cv2.resize(halved, (width, height), interpolation=cv2.INTER_AREA))


def pixels_of(frame: bytes | Pixels, width: int) -> Pixels:
    """A camera's frame as pixels of our own, less than twice `width` across. Raises `BadFrame`."""
    if isinstance(frame, bytes):
        return _halve_towards(_decode(frame, width), width)
    if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8 or frame.shape[2:] != (3,):
        raise BadFrame("neither a JPEG nor 8-bit BGR pixels")
    _check_size(frame.shape[1], frame.shape[0])
    halved = _halve_towards(frame, width)
    return frame.copy() if halved is frame else halved  # the camera may reuse its buffer


@contextmanager
def opened_image(file: IO[bytes], formats: tuple[str, ...]) -> Iterator[Image.Image]:
    """Raises `BadFrame`, also for damage that shows only once the block decodes it."""
    # Unlike OpenCV, Pillow tells the size before it decodes, and keeps libjpeg off stderr.
    try:
        with Image.open(file, formats=formats) as image:
            _check_size(*image.size)
            yield image
    except BadFrame:
        raise
    except Exception as error:  # Pillow has no one error for damaged input
        raise BadFrame("damaged") from error


def _decode(jpeg: bytes, width: int) -> Pixels:
    """Upright, and reduced towards `width` where that saves decoding."""
    with opened_image(io.BytesIO(jpeg), ("JPEG",)) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
        image.draft("RGB", (1, width) if sideways else (width, 1))
        ImageOps.exif_transpose(image, in_place=True)
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        return np.frombuffer(rgb.tobytes("raw", "BGR"), np.uint8).reshape(rgb.height, -1, 3)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadFrame(f"larger than the limit of {MAX_PIXELS // 1_000_000} megapixels")
    if max(width, height) >= MAX_ASPECT * min(width, height):
        raise BadFrame("a thin strip")


def _halve_towards(pixels: Pixels, width: int) -> Pixels:
    """OpenCV halves about ten times as fast as it shrinks by any other factor."""
    while pixels.shape[1] >= 2 * width:
        rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
        even = pixels[: 2 * rows, : 2 * columns]
        pixels = cast(Pixels, cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))
    return pixels
