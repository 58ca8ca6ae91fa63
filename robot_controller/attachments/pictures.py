"""Makes any decoded image into the picture that a model is sent."""

import io
import math
from contextlib import suppress

from PIL import Image, ImageOps

from robot_controller.attachments import limits
from robot_controller.content import Picture

PATCH = 32
FULL_PATCHES = 1600
"""A photo or a whole page: 1.6 megapixels, or 1,920 tokens."""
FIGURE_PATCHES = 800
"""A picture among text."""
_SMALL_PATCHES = 360
_LONGEST_SIDE = 4096

# The project's own limit applies instead, with its own message.
Image.MAX_IMAGE_PIXELS = None


def fitted_size(width: float, height: float, patches: int) -> tuple[int, int]:
    """The largest size of this shape, and no larger than it, that has at most so many patches."""
    scale = min(
        1, PATCH * math.sqrt(patches / (width * height)), _LONGEST_SIDE / max(width, height)
    )
    while True:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        if math.ceil(size[0] / PATCH) * math.ceil(size[1] / PATCH) <= patches:
            return size
        scale *= 0.998


def to_picture(image: Image.Image, patches: int = FULL_PATCHES, quality: int = 85) -> Picture:
    """Upright, in sRGB or grey, on white, without metadata. Best given an image not yet loaded."""
    limits.check_pixels(*image.size)
    image.draft(None, fitted_size(*image.size, patches))
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    image = _in_eight_bits(image)
    size = fitted_size(*image.size, patches)
    # Hamming keeps print as sharp as bicubic does, in two thirds of the time.
    image = image.resize(size, Image.Resampling.HAMMING, reducing_gap=1.15)
    image = _in_srgb(_on_white(image), profile)
    image.info = {}
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=quality)
    return Picture.of(jpeg.getvalue(), *image.size)


def shrunk(picture: Picture) -> Picture:
    """At under a quarter of the full cost."""
    return to_picture(Image.open(io.BytesIO(picture.jpeg)), _SMALL_PATCHES)


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """In a mode that can be resized smoothly."""
    if image.mode.startswith(("I", "F")):
        # Converting would clip, which turns nearly everything white.
        deep = image.convert("F") if image.mode in ("I", "F") else image.convert("I").convert("F")
        brightest = deep.getextrema()[1]
        assert isinstance(brightest, float)
        white = 65535 if image.mode.startswith("I;16") else 1
        scale = 255 / max(white, brightest)
        return deep.point(lambda value: value * scale + 0.5).convert("L")
    if image.has_transparency_data:
        return image if image.mode == "RGBA" else image.convert("RGBA")
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode != "RGBA":
        return image
    paper = Image.new("RGB", image.size, "white")
    paper.paste(image, mask=image)
    return paper


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode == "L":
        return image
    if profile:
        from PIL import ImageCms

        # Viewers ignore a broken profile too.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            image = converted or image
    return image.convert("RGB")
