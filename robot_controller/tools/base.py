"""What the dialogue needs from tools."""

from dataclasses import dataclass
from typing import Protocol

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
