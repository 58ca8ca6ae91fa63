"""What a check is, and what it finds."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Literal

from robot_controller.errors import ControllerError, first_of

Verdict = Literal["ok", "found", "skipped", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Verdict
    text: str
    """Unless all is well, it names the cause and the fix."""
    exit_code: int = 0


Outcome = tuple[Verdict, str]
Outcomes = AsyncGenerator[Outcome, None]


@dataclass(frozen=True)
class Check:
    subject: str
    outcomes: Outcomes
    """It may also raise `ControllerError`."""
    seconds: float
    when_late: str

    async def run(self, tell: Callable[[Finding], None]) -> None:
        """Whatever goes wrong is a finding, so that the other checks still run."""
        try:
            async with asyncio.timeout(self.seconds), contextlib.aclosing(self.outcomes):
                async for verdict, text in self.outcomes:
                    tell(Finding(self.subject, verdict, text, int(verdict == "failed")))
        except Exception as raised:
            match first_of(raised) if isinstance(raised, ExceptionGroup) else raised:
                case ControllerError() as error:
                    tell(Finding(self.subject, "failed", str(error), error.exit_code))
                case TimeoutError():
                    tell(Finding(self.subject, "failed", self.when_late, 1))
                case other:
                    text = f"The check broke with {type(other).__name__}. Please report it."
                    tell(Finding(self.subject, "failed", text, 1))
