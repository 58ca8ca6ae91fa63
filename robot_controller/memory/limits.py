"""How much one request may hold."""

from collections.abc import Callable
from dataclasses import dataclass

from robot_controller.config.memory import MemorySettings
from robot_controller.content import estimate_tokens, pictures_in
from robot_controller.models.base import Capacity, Fault, Request

_FEWEST_TOKENS = 300
_SURE_SHARE = 0.75
"""The share of a context that is filled, since a tokeniser may count more than we estimate."""


@dataclass(frozen=True)
class Room:
    """What a request may hold at this moment."""

    pictures: int
    tokens: int
    """For all but attachments."""
    document_tokens: int
    picture_tokens: int | None = None
    """What each picture takes of `tokens`, if not what its size suggests."""


class Limits:
    """The least of the settings, the model's known capacity, and what its refusals have shown."""

    def __init__(self, settings: MemorySettings, capacity: Callable[[], Capacity] = Capacity):
        self._most = Room(settings.max_pictures, settings.prompt_budget, settings.document_budget)
        self._capacity = capacity

    def room(self, *, with_documents: bool = False) -> Room:
        most, capacity = self._most, self._capacity()
        pictures = (
            most.pictures if capacity.pictures is None else min(most.pictures, capacity.pictures)
        )
        if capacity.tokens is None:
            return Room(pictures, most.tokens, most.document_tokens)
        whole = max(_FEWEST_TOKENS, int(capacity.tokens * _SURE_SHARE))
        if capacity.picture_tokens:
            pictures = min(pictures, max(1, whole // 3 // capacity.picture_tokens))
        documents = min(most.document_tokens, whole // 2)
        tokens = min(most.tokens, whole - documents * with_documents)
        return Room(pictures, tokens, documents, capacity.picture_tokens)

    def shrink(self, fault: Fault, request: Request) -> bool:
        """Learn from a refused request. Returns whether a smaller one is worth trying."""
        before = self._most
        sent = len(pictures_in(request.parts()))
        pictures = min(before.pictures, max(1, sent // 2))
        if fault == "too_many_pictures" and sent > 1:
            self._most = Room(pictures, before.tokens, before.document_tokens)
            return True
        if fault == "overflow":
            # Pictures are halved too, since a server may count far more for them than we do.
            half = max(_FEWEST_TOKENS, estimate_tokens(request.parts()) // 2)
            self._most = Room(pictures, min(before.tokens, half), min(before.document_tokens, half))
            return half < max(before.tokens, before.document_tokens) or sent > 1
        return False
