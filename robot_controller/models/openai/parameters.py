"""The fields of a request, other than its prompt, for each kind of server."""

import re
from typing import Any

from robot_controller.config.model import ModelSettings
from robot_controller.models.base import Request

_REASONING_ALLOWANCE = 2000
_LIMIT_NAMES = {"max_tokens", "max_completion_tokens"}
_DISPENSABLE = "stream_options store temperature reasoning_effort chat_template_kwargs".split()


class Parameters:
    """Starts from what a provider is known to take, and learns from what the server rejects.

    The Responses API, which serves only requests with tools, has parameters of its own.
    """

    def __init__(self, settings: ModelSettings, *, for_responses: bool = False) -> None:
        self._settings, self._for_responses = settings, for_responses
        self._limit_name = "max_completion_tokens" if settings.is_like_openai else "max_tokens"
        self._limit_was_renamed = False
        self._optional: dict[str, Any] = {"stream_options": {"include_usage": True}}
        effort = settings.reasoning_effort or _least_effort(settings)
        if for_responses:
            self._limit_name, self._optional = "max_output_tokens", {}
            effort = settings.reasoning_effort or "low"  # with none, tools are used badly
        if settings.is_like_openai:
            self._optional["store"] = False
        if effort:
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

    def guesses(self) -> set[str]:
        """What nobody asked for, and a server may refuse in words that do not name it."""
        if self._settings.is_like_openai:
            return set()
        guesses = {"stream_options", "chat_template_kwargs"}
        if self._settings.reasoning_effort is None:
            guesses.add("reasoning_effort")
        return guesses.intersection(self._optional).difference(self._settings.extra_body)

    def token_limit(self, request: Request) -> int:
        limit = request.max_tokens or self._settings.max_tokens
        # A limit of one asks only that the prompt be read.
        return limit + _REASONING_ALLOWANCE if self.reasons and limit > 1 else limit

    def fields(self, request: Request, *, guessing: bool = True) -> dict[str, Any]:
        unsent = set() if guessing else self.guesses()
        optional = {name: value for name, value in self._optional.items() if name not in unsent}
        if self._for_responses:
            optional["reasoning"] = {"effort": optional.pop("reasoning_effort")}
        return {
            "model": self._settings.name,
            self._limit_name: self.token_limit(request),
            **optional,
            **self._settings.extra_body,
            "stream": True,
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
        if name not in _DISPENSABLE:
            return False
        if self._optional.get(name) == rejected:
            del self._optional[name]
            if name == "reasoning_effort":
                # Left out, the effort would be the model's default, which is slower still.
                self.reasons = rejected in ("none", "minimal") and self._settings.is_hosted
                if self.reasons:
                    self._optional[name] = "low"
        return True


def reasons_on_request(settings: ModelSettings) -> bool:
    """Whether it is one of OpenAI's models that take an effort."""
    return settings.is_like_openai and not re.match(r"(ft:)?(chat)?gpt-[34]", settings.name.lower())


def takes_breakpoints(settings: ModelSettings) -> bool:
    """They came with GPT-5.6. A name that tells nothing, such as a deployment's, gets a try."""
    older = re.match(r"(ft:)?(o\d|(chat)?gpt-([34]|5($|[^.]|\.[0-5])))", settings.name.lower())
    return settings.is_like_openai and not older


def _least_effort(settings: ModelSettings) -> str | None:
    name = settings.name.lower()
    match settings.kind:
        case "openai" | "azure" if reasons_on_request(settings):
            always_reasons = re.match(r"o\d|gpt-5(-|$)|gpt-6\.1-sol|gpt-.*-astra", name)
            return "low" if always_reasons else "none"
        case "gemini":
            return "none" if "2.5-flash" in name else "minimal" if "flash" in name else "low"
        case "ollama" | "llama-server":
            return "none"
        case _:
            return None
