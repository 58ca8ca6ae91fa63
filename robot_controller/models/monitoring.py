"""One model under watch: its deadlines, its spending and its health."""

import asyncio
import contextlib
import math
import statistics
from collections import deque
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field, replace
from typing import Literal

from robot_controller.concurrency import BackOff, now
from robot_controller.config.model import ModelSettings
from robot_controller.content import estimate_tokens, pictures_in
from robot_controller.events import Component, EventBus, ModelCalled
from robot_controller.models.base import (
    Capacity,
    Finished,
    Model,
    ModelError,
    Rejection,
    Request,
    Usage,
    Voiced,
)
from robot_controller.models.budget import Budget
from robot_controller.models.built_in import built_in_core
from robot_controller.models.priority import Priority

_MISCONFIGURED_PAUSE = 30.0
_DRAFT_PAUSE = 10.0
_SUMMARY_DEADLINE = 60.0
_USUAL_PATIENCE = 1.5
_LOADING_PATIENCE = 10.0

Role = Literal["answer", "probe", "warming"]
Pieces = AsyncGenerator[str | Finished, None]


@dataclass
class _Call:
    """One request on its way."""

    request: Request
    role: Role
    started: float
    deadline: float
    text: str = ""
    wait: float | None = None
    """For the first text that was not blank."""
    outcome: str = "cancelled"
    reported: Usage | None = None

    @property
    def is_reply(self) -> bool:
        return self.request.purpose == "reply" and self.role != "warming"

    def add(self, piece: str) -> str:
        """Returns what to pass on."""
        self.text += piece
        if self.wait is None and isinstance(piece, Voiced):
            self.wait = now() - self.started
        if self.wait is not None:
            return piece
        if not piece.strip():
            return ""
        self.wait = now() - self.started
        return self.text


@dataclass(eq=False)
class MonitoredModel:
    """A model, with what its requests have shown of its speed and health."""

    model: Model
    settings: ModelSettings
    component: Component
    budget: Budget
    bus: EventBus
    priority: Priority = field(default_factory=Priority)
    """It is shared by the models of one server."""
    fault: ModelError | None = None
    """Why it is unwell."""
    failed_at: float = -math.inf
    resting_until: float = -math.inf
    _was_tried: bool = False
    _retries: BackOff = field(default_factory=lambda: BackOff(0.25, 1.0))
    _no_drafts_until: float = -math.inf
    _waits: deque[float] = field(default_factory=lambda: deque(maxlen=8))
    """For the first tokens of the last replies."""
    _picture_waits: deque[float] = field(default_factory=lambda: deque(maxlen=16))
    """The same for requests of any kind that had pictures."""
    _longest_wait: float | None = None
    _cached_tokens: int = 0
    """As the server reported them for this visit's last reply."""

    async def check_at_start(self) -> None:
        """Report its health before the first visitor. What real requests show counts for more."""
        await self.model.ready()
        core, back_off = built_in_core(self.model), BackOff(1.0, 5.0)
        while core:
            try:
                await core.check()
                break
            except ModelError as error:
                if not self._was_tried:
                    self.mark_unwell(error)
                if error.fault == "misconfigured":
                    return
            await back_off.pause()
        if not self._was_tried:
            self._mark_well()

    def capacity(self) -> Capacity:
        is_slow = max(self._picture_waits, default=0) > _USUAL_PATIENCE
        return replace(self.model.capacity(), slow_to_see=is_slow and self._is_slowed_by_more())

    def patience(self) -> float:
        """How long a first token may take before the fallback is asked too."""
        if self.settings.fallback_after:
            return self.settings.fallback_after
        if self.settings.is_hosted:
            return _USUAL_PATIENCE
        unproven = _LOADING_PATIENCE if self.settings.is_embedded else 0
        return max(_USUAL_PATIENCE, 2 * max(self._waits, default=unproven))

    def second_try_after(self) -> float:
        """The same for asking this model again, which would only slow a local one that works."""
        if self.settings.is_hosted:
            return 2 * self.patience()
        if self.settings.is_embedded or self._longest_wait is None or self._is_slowed_by_more():
            return math.inf
        return max(_LOADING_PATIENCE, 10 * self._longest_wait)

    def time_allowed(self, request: Request) -> float:
        least = _SUMMARY_DEADLINE if request.purpose == "summary" else 0
        return max(least, self.settings.first_token_seconds)

    def can_spare(self) -> bool:
        if self.settings.is_embedded:
            return self.model.can_spare()
        is_resting = now() < max(self.resting_until, self._no_drafts_until)
        # A slow server goes on with a cancelled draft for long enough to delay the answer.
        may_be_slow = self._is_slowed_by_more() and max(self._waits or [math.inf]) > _USUAL_PATIENCE
        has_room = self.budget.can_spare() and self.model.can_spare()
        return has_room and not (self.fault or is_resting or may_be_slow)

    def forget(self) -> None:
        self._cached_tokens = 0
        self.model.forget()

    def stalled(self) -> ModelError:
        return ModelError(
            "unavailable",
            f"{self.settings.label} is not answering in time. If it is just slow, raise "
            "first_token_timeout, stall_timeout or fallback_after.",
        )

    def _mark_well(self) -> None:
        self.fault = None
        self._retries.reset()
        self.bus.report(self.component, True, self.settings.label)

    def mark_unwell(self, error: ModelError) -> None:
        # A copy, because a traceback would keep the visit's prompt alive.
        self.fault, self.failed_at = ModelError(error.fault, str(error)), now()
        self.bus.report(self.component, False, str(error))

    async def attempt(
        self, request: Request, *, role: Role = "answer", deadline: float | None = None
    ) -> Pieces:
        """One request. Its first piece is never blank, and only `ModelError` comes out of it."""
        if role == "warming":
            await self._in_spare_time(request, role)
        elif request.purpose == "summary" and self._is_slowed_by_more():
            while not (whole := await self._in_spare_time(request, role)):
                pass  # a reply cut it short
            for piece in whole:
                yield piece
        else:
            async with contextlib.AsyncExitStack() as stack:
                if request.purpose == "reply":
                    patience = (deadline - now() if deadline else self.time_allowed(request)) / 2
                    await stack.enter_async_context(self.priority.for_reply(request, patience))
                pieces = self._ask(request, role, deadline)
                async for piece in await stack.enter_async_context(contextlib.aclosing(pieces)):
                    if isinstance(piece, Finished):
                        await stack.aclose()  # its reader may never ask for more
                    yield piece

    def _is_slowed_by_more(self) -> bool:
        """The embedded model orders its own work."""
        if self.settings.is_hosted or self.settings.is_embedded:
            return False
        is_slow = statistics.median(self._waits or [0]) > _USUAL_PATIENCE
        return is_slow or self.model.capacity().one_at_a_time

    async def _in_spare_time(self, request: Request, role: Role) -> list[str | Finished]:
        """The whole answer, or nothing if it had to make way."""
        must_look = request.purpose == "summary" and bool(pictures_in(request.parts()))
        unstoppable = must_look and self.capacity().slow_to_see
        async with self.priority.in_spare_time(request, unstoppable=unstoppable):
            return [piece async for piece in self._ask(request, role, None)]
        return []

    async def _ask(self, request: Request, role: Role, deadline: float | None) -> Pieces:
        if not self.settings.is_embedded and (error := self.budget.refusal()):
            self.mark_unwell(error)
            raise error
        call = _Call(request, role, now(), deadline or now() + self.time_allowed(request))
        unhurried = request.purpose == "summary"
        stall_timeout = self.time_allowed(request) if unhurried else self.settings.stall_seconds
        try:
            async with contextlib.aclosing(self.model.stream(request)) as pieces:
                while isinstance(piece := await self._next(pieces, call.deadline), str):
                    if (text := call.add(piece)) or isinstance(piece, Voiced):
                        yield text
                        call.deadline = now() + stall_timeout
            self._finish(call, piece)
        except Exception as failure:
            raise self._fail(call, failure) from None
        finally:
            usage = self._account_for(call)
        yield replace(piece, usage=usage, fallback=self.component == "fallback_model")

    async def _next(self, pieces: Pieces, deadline: float) -> str | Finished:
        try:
            async with asyncio.timeout_at(deadline):
                return await anext(pieces, Finished(self.settings.name, Usage()))
        except TimeoutError:
            raise self.stalled() from None

    def _finish(self, call: _Call, finished: Finished) -> None:
        call.reported = finished.usage if finished.usage.prompt_tokens else None
        if call.wait is None and not finished.calls and call.role != "warming":
            raise ModelError("empty", f"{self.settings.label} gave an empty answer.")
        call.outcome = "finished"
        wait = now() - call.started if call.wait is None else call.wait
        if pictures_in(call.request.parts()):
            self._picture_waits.append(wait)
        if call.request.purpose == "reply":
            self._longest_wait = max(wait, self._longest_wait or 0)
        if call.is_reply:
            self._waits.append(wait)
            self._cached_tokens = finished.usage.cached_tokens
        if call.is_reply and call.role == "probe" and wait > self.patience():
            self.mark_unwell(self.stalled())
        elif call.role != "warming":
            self._mark_well()

    def _fail(self, call: _Call, failure: Exception) -> ModelError:
        if isinstance(failure, ModelError):
            error = failure
        else:  # only its type is named, since its message could quote the prompt
            error = ModelError(
                "unavailable", f"{self.settings.label} failed with {type(failure).__name__}."
            )
        call.outcome, is_late = error.fault, now() >= call.deadline - 0.001
        if not (call.text or is_late) and error.fault not in ("refused", "empty"):
            call.reported = Usage()  # turned away, so not billed
        # Other faults are about the one request, and say nothing of the model's health.
        if error.fault in ("unavailable", "misconfigured") and call.role != "warming":
            usual = _MISCONFIGURED_PAUSE if error.fault == "misconfigured" else 0
            wait = error.wait if isinstance(error, Rejection) else usual
            # After a draft or a summary, the answer waits only for as long as the server demands.
            if call.request.draft:
                self._no_drafts_until = now() + _DRAFT_PAUSE
            elif call.is_reply:
                wait = max(wait, self._retries.take())
            self.resting_until = max(self.resting_until, now() + wait)
            is_answer = not call.request.draft or is_late or call.text
            is_own_work = call.is_reply or self.component == "summary_model"
            if (is_answer and is_own_work) or error.fault == "misconfigured":
                self.mark_unwell(error)
        return error

    def _account_for(self, call: _Call) -> Usage:
        self._was_tried |= call.outcome != "cancelled" and call.role != "warming"
        request, usage = call.request, call.reported or self._estimate(call)
        if not self.settings.is_embedded:
            self.budget.spend(usage)
        purpose = "warming" if call.role == "warming" else request.purpose
        seconds = now() - call.started
        self.bus.publish(
            ModelCalled(request.visit, purpose, self.settings.name, call.outcome, usage, seconds)
        )
        return usage

    def _estimate(self, call: _Call) -> Usage:
        """A visit's prompt grows at its end, so what was cached for the last reply still is."""
        parts = list(call.request.parts())
        prompt, pictures = estimate_tokens(parts), pictures_in(parts)
        if each := self.model.capacity().picture_tokens:
            prompt += each * len(pictures) - estimate_tokens(pictures)
        cached = self._cached_tokens if call.is_reply and self._cached_tokens < prompt else 0
        return Usage(prompt, cached, estimate_tokens([call.text]))
