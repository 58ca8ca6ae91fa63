"""Pictures for the tests of the console and the demo."""

import io

from PIL import Image


def jpeg(colour):
    file = io.BytesIO()
    Image.new("RGB", (640, 480), colour).save(file, "JPEG")
    return file.getvalue()


def is_about(picture, colour):
    """Whether a JPEG's middle has that colour."""
    image = Image.open(io.BytesIO(picture))
    found = image.getpixel((image.width // 2, image.height // 2))
    wanted = Image.new("RGB", (1, 1), colour).getpixel((0, 0))
    return all(abs(one - other) < 30 for one, other in zip(found, wanted, strict=True))
