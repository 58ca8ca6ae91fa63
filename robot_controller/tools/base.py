"""What the dialogue needs from tools, and what each source of tools gives to the toolbox."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from robot_controller.errors import ControllerError, UsageError
from robot_controller.models.base import ToolCall, ToolSpec


@dataclass(frozen=True)
class ToolResult:
    """What the model is told of a call: the tool's answer, or why there is none."""

    ok: bool
    text: str


class Tools(Protocol):
    """The tools that a visit may use."""

    def specs(self) -> tuple[ToolSpec, ...]:
        """Those that can be called now, always in the same order."""
        ...

    def is_read_only(self, name: str) -> bool:
        """Whether it was declared to have no effects, so that a draft may call it."""
        ...

    async def call(self, call: ToolCall) -> ToolResult:
        """Run it once. It does not raise, and its time and its result's size are bounded."""
        ...


class ToolError(ControllerError):
    """A tool turns a call down. The model is told the message, such as "Friday is full"."""


class Breakdown(ControllerError):
    """A tool did not work. The operator and the model are told why, so it quotes no data."""

    def __init__(self, cause: str, *, may_have_run: bool) -> None:
        super().__init__(cause)
        self.may_have_run = may_have_run


@dataclass(frozen=True)
class Offer:
    """One tool that a source can run."""

    spec: ToolSpec
    run: Callable[[str], Awaitable[str]]
    """It takes the model's JSON, and raises `ToolError` or `Breakdown`."""
    source: str
    """Its own name, or its server's."""
    read_only: bool
    timeout: float
    max_result: int
    secrets: tuple[str, ...] = ()
    """They are struck from a result that echoes them."""


def model_name(name: str) -> str:
    """The nearest name that model servers take. MCP also allows dots, and longer ones."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


def checked_name(name: str) -> str:
    if name != model_name(name):
        raise UsageError(f"A tool cannot be named {name!r}. Use up to 64 of A-Z, a-z, 0-9, _, -.")
    return name
