import struct
import sys
import zlib

import pillow_heif
import pytest
from PIL import Image, ImageCms

from robot_controller.attachments.base import Unreadable
from robot_controller.attachments.excerpts import excerpt
from robot_controller.content import estimate_tokens
from tests.support.files import (
    BLUE,
    GREEN,
    RED,
    WHITE,
    colour_at,
    outline,
    pixels,
    read_here,
    saved,
    swatch,
)

pillow_heif.register_heif_opener()
KINDS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"]


def picture_of(data):
    (page,) = read_here(data).pages
    (picture,) = page.parts
    return picture


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_told_by_content(kind):
    assert outline(read_here(swatch(BLUE, kind))) == [[BLUE]]


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_picture_is_refused(kind):
    data = saved(Image.effect_mandelbrot((128, 128), (-2, -1, 1, 1), 50).convert("RGB"), kind)
    with pytest.raises(Unreadable, match="damaged or truncated"):
        read_here(data[: len(data) * 2 // 3])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_sideways_photo_arrives_upright(kind):
    image = Image.new("RGB", (96, 64), BLUE)
    image.paste(RED, (0, 0, 48, 64))
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = picture_of(saved(image, kind, exif=exif.tobytes()))
    assert (picture.width, picture.height) == (64, 96)
    assert (colour_at(picture, y=0.2), colour_at(picture, y=0.8)) == (RED, BLUE)


def test_metadata_is_stripped():
    exif = Image.Exif()
    exif[0x013B] = "secret"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    options = {"exif": exif, "comment": "secret", "xmp": b"secret", "icc_profile": profile}
    picture = picture_of(saved(Image.new("RGB", (8, 8), RED), "JPEG", **options))
    assert b"secret" not in picture.jpeg
    assert b"ICC_PROFILE" not in picture.jpeg
    assert colour_at(picture) == RED


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("RGBA", "PNG", {}),
        ("LA", "PNG", {}),
        ("RGBA", "WEBP", {}),
        ("P", "GIF", {"transparency": 0}),
        ("RGB", "PNG", {"transparency": (0, 0, 0)}),
    ],
)
def test_transparency_is_white(mode, kind, options):
    assert colour_at(picture_of(saved(Image.new(mode, (8, 8)), kind, **options))) == WHITE


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_keeps_its_colour(kind):
    assert colour_at(picture_of(saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), kind))) == RED


@pytest.mark.parametrize(
    ("mode", "value", "kind"),
    [("I;16", 16384, "PNG"), ("I;16B", 16384, "TIFF"), ("F", 0.25, "TIFF")],
)
def test_deep_grey_is_scaled_and_not_clipped(mode, value, kind):
    picture = picture_of(saved(Image.new(mode, (8, 8), value), kind))
    assert pixels(picture).getpixel((4, 4)) == pytest.approx(64, abs=2)


def test_a_tiff_has_pages_but_an_animation_does_not():
    first, *others = (Image.new("RGB", (8, 8), colour) for colour in (RED, GREEN, BLUE))
    frames = {"save_all": True, "append_images": others}
    assert outline(read_here(saved(first, "TIFF", **frames))) == [[RED], [GREEN], [BLUE]]
    assert outline(read_here(saved(first, "GIF", **frames))) == [[RED]]


@pytest.mark.parametrize(
    ("size", "least_width"), [((2400, 1800), 1400), ((60_000, 2), 4000), ((20, 10), 20)]
)
def test_a_picture_is_as_large_as_2000_tokens_allow(size, least_width):
    picture = picture_of(saved(Image.new("L", size), "JPEG"))
    assert estimate_tokens([picture]) <= 2000
    assert least_width <= picture.width <= size[0]
    assert pixels(picture).size == (picture.width, picture.height)


def test_a_tight_budget_gets_a_smaller_picture():
    shown = excerpt(read_here(swatch(RED, "JPEG", (1200, 900))), "", tokens=500, pictures=1)
    assert ([colour_at(part) for part in shown.parts], shown.whole) == ([RED], False)
    assert estimate_tokens(shown.parts) <= 500


def test_too_many_pixels_are_refused_from_the_header():
    data = swatch()
    header = b"IHDR" + struct.pack(">II", 11_000, 11_000) + data[24:29]
    with pytest.raises(Unreadable, match="120 megapixels"):
        read_here(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_heic_without_the_extra_names_it(monkeypatch):
    data = swatch(kind="HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(Unreadable, match="extra `heic`"):
        read_here(data)
