"""What a request looks like for each kind of server."""

import re
from collections.abc import Iterable
from typing import Any

from robot_controller.config.model import ModelSettings
from robot_controller.content import Message, Part, pictures_in
from robot_controller.models.base import Request

REASONING_ALLOWANCE = 2000
_LIMIT_NAMES = {"max_tokens", "max_completion_tokens"}


class Parameters:
    """Starts from what a provider is known to take, and learns from what the server rejects."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        like_openai = settings.kind in ("openai", "azure")
        self._limit_name = "max_completion_tokens" if like_openai else "max_tokens"
        self._limit_was_renamed = False
        self._optional: dict[str, Any] = {"stream_options": {"include_usage": True}}
        if like_openai:
            self._optional["store"] = False
        if effort := settings.reasoning_effort or _least_effort(settings):
            self._optional["reasoning_effort"] = effort
        if settings.kind == "vllm" and effort in (None, "none"):
            self._optional["chat_template_kwargs"] = {"enable_thinking": False}
        if settings.temperature is not None:
            self._optional["temperature"] = settings.temperature
        self.reasons = effort not in (None, "none")
        """Whether reasoning takes its share of the token limit."""
        self._effort_was_sent = bool(effort)

    def saw_reasoning(self) -> None:
        """A local server on an unusual port was not known to need telling."""
        self.reasons = True
        if not (self._effort_was_sent or self._settings.is_hosted):
            self._optional["reasoning_effort"], self._effort_was_sent = "none", True

    def guesses_in(self, body: dict[str, Any]) -> set[str]:
        """What nobody asked for, and a server may refuse in words that do not name it."""
        if self._settings.kind in ("openai", "azure"):
            return set()
        guesses = {"stream_options", "chat_template_kwargs"}
        if self._settings.reasoning_effort is None:
            guesses.add("reasoning_effort")
        return guesses.intersection(body).difference(self._settings.extra_body)

    def leave_out(self, names: Iterable[str]) -> None:
        for name in names:
            self._optional.pop(name, None)

    def token_limit(self, request: Request) -> int:
        limit = request.max_tokens or self._settings.max_tokens
        # A limit of one asks only that the prompt be read.
        return limit + REASONING_ALLOWANCE if self.reasons and limit > 1 else limit

    def body(self, request: Request) -> dict[str, Any]:
        return {
            "model": self._settings.name,
            self._limit_name: self.token_limit(request),
            **self._optional,
            **self._settings.extra_body,
            "stream": True,
            "messages": [_message(message) for message in request.messages],
        }

    def give_up(self, name: str, rejected: Any) -> bool:
        """Stop sending a rejected value. False if there is no doing without it."""
        if name in self._settings.extra_body:
            return False
        if name in _LIMIT_NAMES:
            if name == self._limit_name and not self._limit_was_renamed:
                (self._limit_name,) = _LIMIT_NAMES - {name}
                self._limit_was_renamed = True
            return name != self._limit_name
        if self._optional.get(name) == rejected:
            del self._optional[name]
            if name == "reasoning_effort":
                # Left out, the effort would be the model's default, which is slower still.
                self.reasons = rejected == "none" and self._settings.is_hosted
                if self.reasons:
                    self._optional[name] = "low"
        return True


def _least_effort(settings: ModelSettings) -> str | None:
    name = settings.name.lower()
    match settings.kind:
        case "openai" | "azure" if re.match(r"(ft:)?(chat)?gpt-[34]", name):
            return None
        case "openai" | "azure":
            always_reasons = re.match(r"o\d|gpt-5(-|$)|gpt-6\.1-sol|gpt-.*-astra", name)
            return "low" if always_reasons else "none"
        case "gemini":
            return "none" if "2.5-flash" in name else "low"
        case "ollama" | "llama-server":
            return "none"
        case _:
            return None


def _message(message: Message) -> dict[str, Any]:
    """Text goes as a plain string, which is all that some servers take for some roles."""
    parts = [_part(part) for part in message.parts]
    if pictures_in(message.parts):
        return {"role": message.role, "content": parts}
    return {"role": message.role, "content": "\n".join(part["text"] for part in parts)}


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part.encode(errors="replace").decode()}
    return {"type": "image_url", "image_url": {"url": part.data_url}}
