"""What a model can be shown, and what that costs."""

import base64
import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self


@dataclass(frozen=True)
class Picture:
    """An upright JPEG without metadata, already at the size at which it is sent."""

    id: str
    """Names these exact bytes."""
    width: int
    height: int
    jpeg: bytes = field(repr=False, compare=False)

    @classmethod
    def of(cls, jpeg: bytes, width: int, height: int) -> Self:
        return cls(hashlib.sha256(jpeg).hexdigest()[:20], width, height, jpeg)

    @cached_property
    def data_url(self) -> str:
        return "data:image/jpeg;base64," + base64.b64encode(self.jpeg).decode()


Part = str | Picture


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    parts: tuple[Part, ...]
    breakpoints: tuple[int, ...] = field(default=(), compare=False)
    """The places of the parts up to which later prompts should be the same: worth caching."""


def pictures_in(parts: Iterable[Part]) -> list[Picture]:
    return [part for part in parts if isinstance(part, Picture)]


def estimate_tokens(parts: Iterable[Part]) -> int:
    """Four bytes of text to a token, and 1.2 tokens to each 32-pixel square of a picture."""
    return sum(
        math.ceil(len(part.encode(errors="replace")) / 4)
        if isinstance(part, str)
        else math.ceil(math.ceil(part.width / 32) * math.ceil(part.height / 32) * 1.2)
        for part in parts
    )
