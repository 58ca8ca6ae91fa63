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

Role = Literal["answer", "probe", "warming"]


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


@dataclass
class _Call:
    request: Request
    role: Role
    started: float
    deadline: float
    text: str = ""
    wait: float | None = None
    """For the first text that was not blank."""
    outcome: str = "cancelled"
    reported: Usage | None = None

    def add(self, piece: str) -> str:
        """Returns what to pass on."""
        self.text += piece
        if self.wait is not None:
            return piece
        if not piece.strip():
            return ""
        self.wait = now() - self.started
        return self.text

    def usage(self) -> Usage:
        return self.reported or Usage(
            estimate_tokens(self.request.parts()), 0, estimate_tokens([self.text])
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
    tried: bool = False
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

    def time_allowed(self, request: Request) -> float:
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
        self, request: Request, *, role: Role = "answer", deadline: float | None = None
    ) -> AsyncGenerator[str | Finished, None]:
        """One request. Its first piece is never blank, and only `ModelError` comes out of it."""
        self._check_budget()
        call = _Call(request, role, now(), deadline or now() + self.time_allowed(request))
        try:
            async with contextlib.aclosing(self.model.stream(request)) as pieces:
                while isinstance(piece := await self._next(pieces, call.deadline), str):
                    if text := call.add(piece):
                        yield text
                        call.deadline = now() + self._stall_timeout(request)
            self._finish(call, piece.usage)
        except Exception as failure:
            raise self._fail(call, failure) from None
        finally:
            self._account_for(call)
        yield dataclasses.replace(piece, usage=call.usage())

    def _finish(self, call: _Call, usage: Usage) -> None:
        call.reported = usage if usage.prompt_tokens else None
        if call.wait is None and call.role != "warming":
            raise ModelError("empty", f"{self.label} gave an empty answer.")
        call.outcome = "finished"
        awaited = call.request.purpose == "reply" and call.role != "warming"
        if awaited:
            self._waits.append(call.wait or 0)
        if awaited and call.role == "probe" and self._waits[-1] > self.patience():
            self.mark_unwell(self.stalled())
        elif call.role != "warming":
            self.mark_well()

    def _fail(self, call: _Call, failure: Exception) -> ModelError:
        if isinstance(failure, ModelError):
            error = failure
        else:  # only its type is named, since its message could quote the prompt
            error = ModelError("unavailable", f"{self.label} failed with {type(failure).__name__}.")
        call.outcome = error.fault
        if not call.text and error.fault not in ("refused", "empty") and now() < call.deadline:
            call.reported = Usage()  # turned away, so not billed
        # Other faults are about the one request, and say nothing of the model's health.
        if error.fault in ("unavailable", "misconfigured") and call.role != "warming":
            self.mark_unwell(error)
            usual = _MISCONFIGURED_PAUSE if error.fault == "misconfigured" else 0
            wait = error.wait if isinstance(error, Rejection) else usual
            self.resting_until = max(self.resting_until, now() + max(wait, _RETRY_PAUSE))
        return error

    def _account_for(self, call: _Call) -> None:
        self.tried |= call.outcome != "cancelled" and call.role != "warming"
        if not self.traits.embedded:
            self.budget.spend(call.usage())
        request, seconds = call.request, now() - call.started
        purpose = "warming" if call.role == "warming" else request.purpose
        self.bus.publish(
            ModelCalled(request.visit, purpose, self.name, call.outcome, call.usage(), seconds)
        )

    def _stall_timeout(self, request: Request) -> float:
        unhurried = request.purpose == "summary"
        return self.time_allowed(request) if unhurried else self.traits.stall_timeout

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
