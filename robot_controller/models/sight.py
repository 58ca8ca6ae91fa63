"""Finds out whether a model sees, by showing it a coloured circle."""

import asyncio
import io

from PIL import Image, ImageDraw

from robot_controller.content import Message, Part, Picture
from robot_controller.models.base import Finished, ModelError, Request
from robot_controller.models.built_in import BuiltInModel
from robot_controller.models.openai.errors import cannot_see
from robot_controller.text.reasoning import without_reasoning

_QUESTION = "Name the colour of the circle in one English word."
_COLOUR = "yellow"
"""It has no other name, and is not what a blind model would guess."""
_LEAST_PICTURE_TOKENS = 16
_ANSWER_TOKENS = 256
"""With room for reasoning, a server that leaks it is also found out before the first visitor."""
_OPENING = 80
"""The characters that count, since a model that rambles may list every colour."""


def circle(colour: str) -> Picture:
    image, jpeg = Image.new("RGB", (512, 384), "white"), io.BytesIO()
    ImageDraw.Draw(image).circle((256, 192), 150, fill=colour)
    image.save(jpeg, "JPEG")
    return Picture.of(jpeg.getvalue(), *image.size)


async def sees(model: BuiltInModel) -> bool | None:
    """False only if it refuses the picture, or neither names its colour nor counts tokens for it.

    A small model may get a colour wrong, and a gateway may count only text, so one sign is too few.
    None means that the server could not answer for now.
    """
    try:
        answer, tokens = await _ask(model, _ANSWER_TOKENS, circle(_COLOUR), _QUESTION)
        if not answer.strip() or _COLOUR in without_reasoning(answer)[:_OPENING].lower():
            return True
        _, tokens_of_text = await _ask(model, 1, _QUESTION)
    except ModelError as error:
        if str(error) == cannot_see(model.settings.label):
            return False
        return None if error.fault == "unavailable" else True
    except TimeoutError:  # dropping a picture takes no time
        return True
    return tokens >= tokens_of_text + _LEAST_PICTURE_TOKENS


async def _ask(model: BuiltInModel, max_tokens: int, *parts: Part) -> tuple[str, int]:
    """The answer, and the tokens that the server counted in the prompt."""
    request = Request((Message("user", parts),), max_tokens=max_tokens)
    async with asyncio.timeout(model.settings.first_token_seconds):
        pieces = [piece async for piece in model.stream(request)]
    tokens = sum(piece.usage.prompt_tokens for piece in pieces if isinstance(piece, Finished))
    return "".join(piece for piece in pieces if isinstance(piece, str)), tokens
