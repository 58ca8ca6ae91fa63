"""What the dialogue and the summariser need from a model."""

from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from robot_controller.content import Message, Part
from robot_controller.errors import ControllerError

Purpose = Literal["reply", "summary"]


@dataclass(frozen=True)
class Request:
    """One system message, then user and assistant messages in turn, from user to user."""

    messages: tuple[Message, ...]
    purpose: Purpose = "reply"
    max_tokens: int | None = None
    """Overrides the model's setting."""
    visit: str | None = None
    """The visit that the tokens are counted towards."""

    def parts(self) -> Iterator[Part]:
        return (part for message in self.messages for part in message.parts)


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0


@dataclass(frozen=True)
class Finished:
    """Ends a complete answer."""

    model: str
    usage: Usage
    truncated: bool = False
    """It hit the token limit, so its last sentence may be unfinished."""
    fallback: bool = False


Fault = Literal[
    "unavailable",  # stalled, unreachable, 5xx, rate-limited, cut off or malformed
    "empty",
    "refused",  # by the model or a content filter
    "overflow",  # too much text: compact and ask again
    "too_many_pictures",  # likewise
    "misconfigured",  # bad key, no credit, retired model, rejected parameter
    "over_budget",  # our own cap on tokens
]


class ModelError(ControllerError):
    """Its message never quotes the prompt, the answer or the key."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault: Fault = fault


class Model(Protocol):
    """Subclass it and write `stream`; the rest is optional."""

    def stream(self, request: Request) -> AsyncGenerator[str | Finished, None]:
        """Yield the answer in pieces and then `Finished`, or raise `ModelError`.

        Cancelling or closing it stops the work at once.
        """
        ...

    async def run(self) -> None:
        """Load, and keep connections warm, until cancelled."""
        return

    async def ready(self) -> None:
        """Wait until a first request would not have to wait for a download or for loading."""
        return

    def warm(self, request: Request) -> None:
        """A hint, which never waits: the next reply's prompt will start like this one."""
        return

    def forget(self) -> None:
        """The visit is over: drop any warming, and whatever is cached of its prompts."""
        return
