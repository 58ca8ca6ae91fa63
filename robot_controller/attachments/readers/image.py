"""Photos, screenshots and scans."""

import io
import re
from collections.abc import Iterator

from PIL import Image, ImageSequence

from robot_controller.attachments import limits
from robot_controller.attachments.base import Reader, Unreadable
from robot_controller.attachments.pictures import to_picture
from robot_controller.content import Part

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{13}\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"\0...ftyp(?:....){0,8}?avi[fs]",
    "HEIF": rb"\0...ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
}


def format_of(data: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, data, re.S)), None)


def open_image(data: bytes) -> Image.Image:
    """Only with the decoder that the signature names: Pillow has many more, less well tried."""
    name = format_of(data)
    if name == "HEIF":
        try:
            import pillow_heif
        except ImportError:
            raise Unreadable(
                "HEIC pictures need the extra `heic`. Install it, or save the picture as JPEG."
            ) from None
        pillow_heif.register_heif_opener()
    return Image.open(io.BytesIO(data), formats=[name] if name else [])


def _read(data: bytes) -> Iterator[list[Part]]:
    image = open_image(data)
    if image.format != "TIFF":
        # Other formats' further frames are animation, depth or previews.
        yield [to_picture(image)]
        return
    limits.check_pages(getattr(image, "n_frames", 1))
    for page in ImageSequence.Iterator(image):
        yield [to_picture(page)]


READER = Reader(lambda data: format_of(data) is not None, _read)
