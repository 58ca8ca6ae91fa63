"""One model under watch: its deadlines, its spending and its health."""

import asyncio
import contextlib
import dataclasses
import math
from collections import deque
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Literal, Self

from robot_controller.concurrency import now
from robot_controller.config.model import ModelSettings
from robot_controller.content import estimate_tokens
from robot_controller.events import Component, EventBus, ModelCalled
from robot_controller.models.base import Finished, Model, ModelError, Request, Usage
from robot_controller.models.budget import Budget
from robot_controller.models.rejections import Rejection

_RETRY_PAUSE = 0.25
_MISCONFIGURED_PAUSE = 30.0
_SUMMARY_DEADLINE = 60.0
_USUAL_PATIENCE = 1.5
_LOADING_PATIENCE = 10.0


@dataclass(frozen=True)
class Traits:
    """The defaults suit a model that may be slow."""

    first_token_timeout: float = 120.0
    stall_timeout: float = 30.0
    fallback_after: float | None = None
    hosted: bool = False
    embedded: bool = False

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        usual = cls(15.0, 3.0) if settings.is_hosted else cls()
        return cls(
            settings.first_token_timeout or usual.first_token_timeout,
            settings.stall_timeout or usual.stall_timeout,
            settings.fallback_after,
            settings.is_hosted,
            settings.provider == "embedded",
        )


@dataclass(eq=False)
class Route:
    model: Model
    name: str
    label: str
    component: Component
    traits: Traits
    budget: Budget
    bus: EventBus
    fault: ModelError | None = None
    """Why it is unwell."""
    failed_at: float = -math.inf
    resting_until: float = -math.inf
    _waits: deque[float] = dataclasses.field(default_factory=lambda: deque(maxlen=8))

    def patience(self) -> float:
        """How long a first token may take before the fallback is asked too."""
        if self.traits.fallback_after:
            return self.traits.fallback_after
        if self.traits.hosted:
            return _USUAL_PATIENCE
        unproven = _LOADING_PATIENCE if self.traits.embedded else 0
        return max(_USUAL_PATIENCE, 2 * max(self._waits, default=unproven))

    def second_try_after(self) -> float:
        """The same for asking this model again, which would only slow one that is working."""
        if self.traits.embedded:
            return math.inf
        return 2 * self.patience() if self.traits.hosted or self._waits else _LOADING_PATIENCE

    def deadline(self, request: Request) -> float:
        least = _SUMMARY_DEADLINE if request.purpose == "summary" else 0
        return max(least, self.traits.first_token_timeout)

    def stalled(self) -> ModelError:
        return ModelError(
            "unavailable",
            f"{self.label} is not answering in time. If it is just slow, raise "
            "first_token_timeout, stall_timeout or fallback_after.",
        )

    def mark_well(self) -> None:
        self.fault = None
        self.bus.report(self.component, True, self.label)

    def mark_unwell(self, error: ModelError) -> None:
        # A copy, because a traceback would keep the visit's prompt alive.
        self.fault, self.failed_at = ModelError(error.fault, str(error)), now()
        self.bus.report(self.component, False, str(error))

    async def attempt(
        self, request: Request, *, role: Literal["answer", "probe", "warming"] = "answer"
    ) -> AsyncGenerator[str | Finished, None]:
        """One request. Its first piece is never blank, and only `ModelError` comes out of it."""
        self._check_budget()
        started, text, outcome, usage = now(), "", "cancelled", None
        deadline, warming, late = started + self.deadline(request), role == "warming", False
        try:
            async with contextlib.aclosing(self.model.stream(request)) as pieces:
                while isinstance(piece := await self._next(pieces, deadline), str):
                    begun = bool(text.strip())
                    text += piece
                    if not begun and text.strip() and request.purpose == "reply" and not warming:
                        self._waits.append(now() - started)
                        late = role == "probe" and now() - started > self.patience()
                    if piece and text.strip():
                        yield piece if begun else text
                        deadline = now() + self._stall_timeout(request)
            usage = piece.usage if piece.usage.prompt_tokens else _estimate(request, text)
            if not (text.strip() or warming):
                raise ModelError("empty", f"{self.label} gave an empty answer.")
            outcome = "finished"
            if late:
                self.mark_unwell(self.stalled())
            else:
                self.mark_well()
        except Exception as failure:
            error = failure if isinstance(failure, ModelError) else self._crashed(failure)
            outcome = error.fault
            if not text and error.fault != "refused" and now() < deadline:
                usage = usage or Usage()  # turned away, so not billed
            if not warming:
                self._note(error)
            raise error from None
        finally:
            usage = usage or _estimate(request, text)
            if not self.traits.embedded:
                self.budget.spend(usage)
            purpose = "warming" if warming else request.purpose
            self.bus.publish(
                ModelCalled(request.visit, purpose, self.name, outcome, usage, now() - started)
            )
        yield dataclasses.replace(piece, usage=usage)

    def _stall_timeout(self, request: Request) -> float:
        return self.deadline(request) if request.purpose == "summary" else self.traits.stall_timeout

    def _check_budget(self) -> None:
        if not self.traits.embedded:
            try:
                self.budget.check()
            except ModelError as error:
                self.mark_unwell(error)
                raise

    async def _next(
        self, pieces: AsyncGenerator[str | Finished, None], deadline: float
    ) -> str | Finished:
        try:
            async with asyncio.timeout_at(deadline):
                return await anext(pieces, Finished(self.name, Usage()))
        except TimeoutError:
            raise self.stalled() from None

    def _crashed(self, failure: Exception) -> ModelError:
        """Only the type is named, since the message could quote the prompt."""
        return ModelError("unavailable", f"{self.label} failed with {type(failure).__name__}.")

    def _note(self, error: ModelError) -> None:
        """Other faults are about the one request, and say nothing of the model's health."""
        if error.fault in ("unavailable", "misconfigured"):
            self.mark_unwell(error)
            usual = _MISCONFIGURED_PAUSE if error.fault == "misconfigured" else 0
            wait = error.wait if isinstance(error, Rejection) else usual
            self.resting_until = max(self.resting_until, now() + max(wait, _RETRY_PAUSE))


def _estimate(request: Request, text: str) -> Usage:
    return Usage(estimate_tokens(request.parts()), 0, estimate_tokens([text]))
