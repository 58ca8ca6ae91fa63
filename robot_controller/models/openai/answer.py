"""An answer as it streams in, on either of OpenAI's APIs."""

from abc import ABC, abstractmethod
from typing import Any

from robot_controller.models.base import ToolCall, Usage

Originals = dict[tuple[str, tuple[ToolCall, ...]], list[Any]]
"""For an API's path and a round of calls, the items in which the model made them. They hold its
reasoning, in a sealed form that it needs back."""


class UnknownShape(Exception):
    """Something that may be part of the answer came in a form that we cannot read."""


class Answer(ABC):
    """What has come so far. Any field of any event may be missing."""

    def __init__(self) -> None:
        self.text = ""
        self.finish: str | None = None
        """Why it ended, in the words of Chat Completions."""
        self.usage = Usage()
        self.refused = False
        self.reasoned = False
        self.items: list[Any] = []
        """What to give back with the results of its calls."""

    @abstractmethod
    def add(self, event: object) -> str:
        """Take in an event, and return its text. Raises `HttpError` or `UnknownShape`."""

    @abstractmethod
    def calls(self) -> tuple[ToolCall, ...]:
        """The tools that it called."""
