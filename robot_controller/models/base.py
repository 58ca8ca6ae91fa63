"""What the dialogue and the summariser need from a model."""

from collections.abc import AsyncGenerator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

from robot_controller.content import Message, Part
from robot_controller.errors import ControllerError

Purpose = Literal["reply", "summary"]


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model is told of it."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema of its arguments."""


@dataclass(frozen=True)
class ToolCall:
    """A model's wish to use a tool."""

    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be malformed."""


@dataclass(frozen=True)
class ToolRound:
    """What the model said and called earlier in this turn, with a result for each call."""

    text: str
    calls: tuple[ToolCall, ...]
    results: tuple[str, ...]


@dataclass(frozen=True)
class Request:
    """One system message, then user and assistant messages in turn, from user to user."""

    messages: tuple[Message, ...]
    purpose: Purpose = "reply"
    max_tokens: int | None = None
    """Overrides the model's setting."""
    visit: str | None = None
    """The visit that the tokens are counted towards."""
    draft: bool = False
    """It was made before the visitor's turn was over, so its answer may be thrown away."""
    tools: tuple[ToolSpec, ...] = ()
    rounds: tuple[ToolRound, ...] = ()
    """They follow the messages."""

    def parts(self) -> Iterator[Part]:
        return (part for message in self.messages for part in message.parts)


class Voiced(str):
    """A piece of an answer that comes as sound: its words, and 16-bit mono. Either may be empty."""

    pcm: bytes

    def __new__(cls, text: str, pcm: bytes = b"") -> Self:
        piece = super().__new__(cls, text)
        piece.pcm = pcm
        return piece


@dataclass(frozen=True)
class Usage:
    """The tokens of one request."""

    prompt_tokens: int = 0
    cached_tokens: int = 0
    """Those of the prompt's tokens that the server had read before."""
    completion_tokens: int = 0


@dataclass(frozen=True)
class Finished:
    """Ends a complete answer."""

    model: str
    usage: Usage
    truncated: bool = False
    """It hit the token limit, so its last sentence may be unfinished."""
    fallback: bool = False
    calls: tuple[ToolCall, ...] = ()
    """An answer with calls may have no text."""


@dataclass(frozen=True)
class Capacity:
    """What a model is known to take in one request. None stands for no known limit."""

    tokens: int | None = None
    """Of the prompt, with room left for the reply."""
    pictures: int | None = None
    """0 for a model that cannot see."""
    picture_tokens: int | None = None
    """What a picture costs, where that does not depend on its size."""
    one_at_a_time: bool = False
    """Any other request to its server would slow this one."""
    slow_to_see: bool = False
    """Its server takes seconds over a picture, and a reply cannot make it stop in the middle."""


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


class Rejection(ModelError):
    """A server's refusal, for which it is known how long to leave the server alone."""

    def __init__(self, fault: Fault, message: str, *, wait: float, said: str = "") -> None:
        super().__init__(fault, message)
        self.wait = wait
        self.said = said
        """The server's own words. They may quote the prompt, so they must not be logged."""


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

    def capacity(self) -> Capacity:
        """What it has been found to take so far."""
        return Capacity()

    def can_spare(self) -> bool:
        """Whether a draft could be asked for now, without delaying or costing an answer."""
        return True

    def warm(self, request: Request) -> None:
        """A hint, which never waits: the next reply's prompt will start like this one."""
        return

    def forget(self) -> None:
        """The visit is over: drop any warming, and whatever is cached of its prompts."""
        return


class ModelWrapper(Model):
    """A model that passes everything on to another. Subclass it, and override what you change."""

    def __init__(self, inner: Model) -> None:
        self.inner = inner

    def stream(self, request: Request) -> AsyncGenerator[str | Finished, None]:
        return self.inner.stream(request)

    async def run(self) -> None:
        await self.inner.run()

    async def ready(self) -> None:
        await self.inner.ready()

    def capacity(self) -> Capacity:
        return self.inner.capacity()

    def can_spare(self) -> bool:
        return self.inner.can_spare()

    def warm(self, request: Request) -> None:
        self.inner.warm(request)

    def forget(self) -> None:
        self.inner.forget()
