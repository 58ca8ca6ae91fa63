"""Reads an answer on either of OpenAI's APIs, and tells a whole one from a cut one."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from typing import Any

from robot_controller.config.model import ModelSettings
from robot_controller.models.base import ModelError, Rejection, Request, ToolCall, Usage
from robot_controller.models.openai import errors
from robot_controller.models.openai.client import DONE
from robot_controller.models.openai.parameters import Parameters
from robot_controller.text.reasoning import end_of_reasoning

_USAGE_SECONDS = 0.2
"""The last sentence waits for this, on a server that is slow to end its stream."""
_MOST_CHARACTERS_A_TOKEN = 20
_LONGEST_MARKER = 40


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


class AnswerReader:
    """Turns one server's events into text.

    Reasoning with only a closing marker shows too late, so the next answer is held until one.
    """

    def __init__(self, settings: ModelSettings, notify: Callable[[str], None]) -> None:
        self._settings, self._notify = settings, notify
        self._leaks_reasoning = False

    async def read(
        self,
        events: AsyncGenerator[Any, None],
        answer: Answer,
        request: Request,
        parameters: Parameters,
    ) -> AsyncGenerator[str, None]:
        """Yield the text as it comes, and fill in the `answer`."""
        longest = _MOST_CHARACTERS_A_TOKEN * parameters.token_limit(request)
        holding = self._leaks_reasoning
        async for event in events:
            if event is DONE:
                answer.finish = "stop"
                break
            piece = self._add(event, answer)
            if answer.reasoned:
                parameters.saw_reasoning()
            if holding:
                recent = answer.text[-len(piece) - _LONGEST_MARKER :]
                if (end := end_of_reasoning(recent)) is not None:
                    holding, piece = False, recent[end:]
            if piece and not holding:
                yield piece
            if len(answer.text) > longest:  # the server ignores the limit
                answer.finish = "length"
                break
            if answer.finish:
                await _read_usage(events, answer)
                break
        self._check_end(answer)
        truncated, leaked = answer.finish == "length", bool(end_of_reasoning(answer.text))
        if holding and not truncated:
            yield answer.text
        if leaked or not truncated:
            self._leaks_reasoning = leaked
        if leaked and not parameters.reasons:
            parameters.reasons = True
            self._notify(
                f"{self._settings.label} reasons inside its answers, which delays them. "
                "Turn thinking off on the server."
            )

    def _add(self, event: object, answer: Answer) -> str:
        try:
            return answer.add(event)
        except UnknownShape:
            message = (
                f"{self._settings.label} answers in a form that is not understood. "
                "Check that base_url leads to an OpenAI-compatible API."
            )
            raise Rejection("unavailable", message, wait=0, said=str(event)) from None

    def _check_end(self, answer: Answer) -> None:
        if answer.refused or answer.finish == "content_filter":
            message = f"{self._settings.label} or its content filter refused to answer."
            raise ModelError("refused", message)
        if answer.finish in (None, "error", "abort"):
            raise errors.malformed(self._settings)


async def _read_usage(events: AsyncGenerator[Any, None], answer: Answer) -> None:
    """Reading to the end also keeps the connection. The answer is whole, whatever happens now."""
    with contextlib.suppress(TimeoutError, ModelError, errors.HttpError, UnknownShape):
        async with asyncio.timeout(_USAGE_SECONDS):
            while (event := await anext(events, DONE)) is not DONE:
                answer.add(event)
