"""Requests for models, and their answers in one piece."""

import contextlib
import io

import pytest
from PIL import Image, ImageDraw

from robot_controller.config.model import BudgetSettings, ModelSettings
from robot_controller.content import Message, Picture
from robot_controller.events import EventBus, Notice
from robot_controller.models.base import ModelError, Request
from robot_controller.models.budget import Budget
from robot_controller.models.factory import bare_model, open_model
from tests.support.running import running, until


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


@contextlib.asynccontextmanager
async def bare(server, bus=None, **settings):
    model = bare_model(ModelSettings(base_url=server.url, **settings), bus)
    async with running(model.run()):
        yield model


@contextlib.asynccontextmanager
async def supervised(base_url, fallback=None, *, timeout=30, **settings):
    bus = EventBus()
    model = open_model(
        ModelSettings(base_url=base_url, **settings),
        fallback and ModelSettings(base_url=fallback, name="spare"),
        Budget(BudgetSettings()),
        bus,
    )
    with bus.subscribe() as events:
        async with running(model.run()):
            await until(lambda: "model" in bus.health, timeout)
            yield model, bus, events


def notices(events):
    return [event.text for event in events.drain() if isinstance(event, Notice)]
