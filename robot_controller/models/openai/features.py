"""Finds out what a server cannot take, and rewrites requests to do without it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from robot_controller.content import Message, Part, Picture, pictures_in
from robot_controller.models.base import Request
from robot_controller.models.openai.errors import HttpError

Feature = Literal["breakpoints", "responses", "guesses", "system", "pictures", "tools"]
"""`guesses` are fields that nobody asked for, and `pictures` is more than one picture."""

_NAMED_BY: dict[Feature, str] = {
    "breakpoints": r"prompt_cache_(breakpoint|options)",
    "system": (
        r"system (role|message|prompt|instruction)s? (is |are )?not (supported|allowed|enabled)"
        r"|developer instruction is not enabled|only user and assistant roles|roles must alternate"
        r"|not support '?system"
    ),
    "tools": (
        r"not support (tool|function)|(tools?|function)( use| calling)? (is |are )?not supported"
        r"|enable-auto-tool-choice|tools param requires|invalid schema for function"
        r"|unsupported parameter: 'tools'|endpoints found that support tool"
    ),
}
_LEFT_OUT = "[An earlier picture is left out.]"


class Features:
    """What one server has been seen to take, and to refuse."""

    def __init__(self) -> None:
        self.refused: set[Feature] = set()
        self._taken: set[Feature] = set()
        self._suspected: Counter[Feature] = Counter()

    def suspect(self, error: HttpError, used: list[Feature], *, unclear: bool) -> Feature | None:
        """Which of the features in a failed request to try doing without next."""
        if named := _named(error, used):
            return named
        if error.status == 404 and "responses" in used:
            used, unclear = ["responses"], True
        return next((each for each in used if unclear and each not in self._taken), None)

    def worked(self, used: Collection[Feature]) -> None:
        self._taken.update(used)

    def blame(self, feature: Feature, error: HttpError) -> bool:
        """A request worked once this was left out. Returns whether it is refused from now on.

        A server's own error may have been chance, so it must happen twice.
        """
        self._suspected[feature] += 1
        is_certain = error.status != 500 or self._suspected[feature] > 1 or _named(error, [feature])
        if is_news := bool(is_certain) and feature not in self.refused:
            self.refused.add(feature)
        return is_news


def _named(error: HttpError, used: list[Feature]) -> Feature | None:
    return next((each for each in used if each in _NAMED_BY and error.says(_NAMED_BY[each])), None)


def without(features: Collection[Feature], request: Request) -> Request:
    """The nearest request that needs none of these."""
    if "tools" in features:
        request = replace(request, tools=())
    messages = request.messages
    if "breakpoints" in features:
        messages = tuple(Message(message.role, message.parts) for message in messages)
    if "pictures" in features:
        messages = _with_newest_picture(messages, pictures_in(request.parts()))
    if "system" in features and len(messages) > 1 and messages[0].role == "system":
        persona, first, *rest = messages
        messages = (Message(first.role, persona.parts + first.parts), *rest)
    return replace(request, messages=messages)


def rounds_as_text(request: Request) -> Request:
    """A model that is offered no tools may not understand calls and results in their own form."""
    messages = list(request.messages)
    for past in request.rounds:
        results = [
            f"[Your tool {call.name} was given {call.arguments}, and returned this data: {result}]"
            for call, result in zip(past.calls, past.results, strict=True)
        ]
        if past.text:
            messages += [Message("assistant", (past.text,)), Message("user", ())]
        messages[-1] = replace(messages[-1], parts=(*messages[-1].parts, *results))
    return replace(request, messages=tuple(messages), rounds=())


def _with_newest_picture(
    messages: tuple[Message, ...], pictures: list[Picture]
) -> tuple[Message, ...]:
    older = iter(pictures[:-1])

    def kept(part: Part) -> Part:
        return _LEFT_OUT if isinstance(part, Picture) and next(older, None) else part

    return tuple(replace(message, parts=tuple(map(kept, message.parts))) for message in messages)
