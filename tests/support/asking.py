"""Requests for models, and their answers in one piece."""

import io

import pytest
from PIL import Image, ImageDraw

from robot_controller.content import Message, Picture
from robot_controller.models.base import ModelError, Request


def circle(colour, size=(512, 384)):
    """A picture of a circle on white."""
    image, file = Image.new("RGB", size, "white"), io.BytesIO()
    ImageDraw.Draw(image).circle((size[0] / 2, size[1] / 2), size[1] / 3, colour)
    image.save(file, "JPEG")
    return Picture.of(file.getvalue(), *size)


def question(*parts, **options):
    messages = (Message("system", ("Be brief.",)), Message("user", parts or ("Hello?",)))
    return Request(messages, **options)


async def ask(model, request=None):
    """The text, and the `Finished` that ends it."""
    *pieces, finished = [piece async for piece in model.stream(request or question())]
    return "".join(pieces), finished


async def failure_of(model, request=None):
    with pytest.raises(ModelError) as caught:
        await ask(model, request)
    return caught.value
