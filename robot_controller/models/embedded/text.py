"""Between messages, a chat template and an answer's tokens."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from robot_controller.content import Message, Part
from robot_controller.models.embedded.jobs import Job

_LOOP_TOKENS = 12


class Conversation:
    """Messages as a chat template takes them, with no way for a text to pose as markup."""

    def __init__(self, special_tokens: Iterable[str]) -> None:
        markup = [re.escape(token) for token in special_tokens if len(token.strip()) > 2]
        self._markup = re.compile("|".join(markup) or r"(?!)")

    def of(self, messages: Sequence[Message]) -> list[dict[str, Any]]:
        return [{"role": each.role, "content": self._content(each.parts)} for each in messages]

    def _content(self, parts: Sequence[Part]) -> list[dict[str, str]]:
        content: list[dict[str, str]] = []
        for part in parts:
            if not isinstance(part, str):
                content.append({"type": "image"})
            elif content and content[-1]["type"] == "text":
                content[-1]["text"] += "\n" + self._inert(part)
            else:
                content.append({"type": "text", "text": self._inert(part)})
        return content or [{"type": "text", "text": ""}]

    def _inert(self, text: str) -> str:
        text = text.encode(errors="replace").decode()
        return self._markup.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)


class Writer:
    """Adds tokens to a job's answer and passes their text on."""

    def __init__(self, job: Job, decode: Callable[[list[int]], str]) -> None:
        self._job, self._decode = job, decode

    @property
    def must_stop(self) -> bool:
        return len(self._job.tokens) >= self._job.max_tokens or is_looping(self._job.tokens)

    def add(self, token: int) -> None:
        self._job.tokens.append(token)
        if self._job.kind == "reply":  # a summary may be interrupted, so it is passed on whole
            self.flush()

    def flush(self) -> None:
        text = self._decode(self._job.tokens).lstrip().rstrip("\ufffd")  # half a character
        if len(text) > self._job.emitted:
            self._job.emit(text[self._job.emitted :])
            self._job.emitted = len(text)


def is_looping(tokens: Sequence[int]) -> bool:
    """Whether the last dozen tokens have come before."""
    tail = tokens[-_LOOP_TOKENS:]
    starts = range(len(tokens) - _LOOP_TOKENS)
    return any(tokens[start : start + _LOOP_TOKENS] == tail for start in starts)
