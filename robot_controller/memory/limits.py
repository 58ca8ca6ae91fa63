"""How much one request may hold."""

from dataclasses import dataclass
from typing import Self

from robot_controller.config.memory import MemorySettings
from robot_controller.content import estimate_tokens, pictures_in
from robot_controller.models.base import Fault, Request

_FEWEST_TOKENS = 300


@dataclass
class Limits:
    """Starts at the settings, and shrinks to what the server turns out to take."""

    pictures: int
    tokens: int
    document_tokens: int

    @classmethod
    def of(cls, settings: MemorySettings) -> Self:
        return cls(settings.max_pictures, settings.prompt_budget, settings.document_budget)

    def shrink(self, fault: Fault, request: Request) -> bool:
        """Learn from a refused request. Returns whether a smaller one is worth trying."""
        pictures = len(pictures_in(request.parts()))
        if fault == "too_many_pictures" and pictures > 1:
            self.pictures = min(self.pictures, pictures // 2)
            return True
        if fault == "overflow":
            before = (self.tokens, self.document_tokens)
            half = max(_FEWEST_TOKENS, estimate_tokens(request.parts()) // 2)
            self.tokens, self.document_tokens = (min(limit, half) for limit in before)
            # A server may count far more for a picture than we do.
            self.pictures = min(self.pictures, max(1, pictures // 2))
            return before != (self.tokens, self.document_tokens) or pictures > 1
        return False
