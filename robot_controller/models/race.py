"""Gets one request its first words, from whichever attempt has them first."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass

from robot_controller.concurrency import now
from robot_controller.models.base import Finished, ModelError, Request
from robot_controller.models.monitoring import MonitoredModel, Pieces

_ATTEMPTS_EACH = 3
_SUMMARY_PAUSE = 0.5
_TICK = 0.001
"""A shorter sleep may not move the clock, and would be repeated for ever."""
_LONGEST_REST = 10.0
"""A visitor is better told of the trouble than kept waiting for longer than this."""


@dataclass(eq=False)
class _Attempt:
    """One request to one model."""

    model: MonitoredModel
    started: float
    pieces: Pieces
    first: asyncio.Future[str | Finished]


class Race:
    """The next attempt starts when the last fails, or beside it when that is late.

    A draft that fails is not tried again. One that is late may have become the answer, so it is
    treated as one.
    """

    def __init__(self, models: Sequence[MonitoredModel], request: Request) -> None:
        self._request = request
        self._waiting = list(models) * _ATTEMPTS_EACH
        self._running: list[_Attempt] = []
        self._errors: dict[MonitoredModel, ModelError | None] = dict.fromkeys(models)
        self._failed_at: dict[MonitoredModel, float] = {}
        self._deadlines: dict[MonitoredModel, float] = {}

    async def pieces(self) -> Pieces:
        """The winner's answer. Every other attempt is over before it starts."""
        try:
            winner = await self._first_to_answer()
            losers = [attempt for attempt in self._running if attempt is not winner]
            for loser in losers:
                if loser.started < winner.started and loser.model is not winner.model:
                    loser.model.mark_unwell(loser.model.stalled())
            await _end(losers)
            yield winner.first.result()
            async for piece in winner.pieces:
                yield piece
        finally:
            await _end(self._running)

    async def _first_to_answer(self) -> _Attempt:
        while True:
            model, due = self._next_attempt()
            if model and due <= now() + _TICK:
                self._start(model)
            elif self._running:
                await asyncio.wait(
                    [attempt.first for attempt in self._running],
                    timeout=due - now() if model else None,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                for attempt in [each for each in self._running if each.first.done()]:
                    if self._has_answered(attempt):
                        return attempt
            elif model:
                await asyncio.sleep(due - now())
            else:
                raise self._best_error()

    def _next_attempt(self) -> tuple[MonitoredModel | None, float]:
        dues = [(model, self._due(model)) for model in self._waiting]
        in_time = [
            (model, due) for model, due in dues if due < self._deadlines.get(model, math.inf)
        ]
        return min(in_time, key=lambda pair: pair[1], default=(None, math.inf))

    def _due(self, model: MonitoredModel) -> float:
        own = [attempt for attempt in self._running if attempt.model is model]
        nobody_waits = self._request.purpose == "summary"
        if len(own) > 1 or (self._running and nobody_waits):
            return math.inf
        hopeless = model.fault and model.fault.fault == "misconfigured"
        if model.resting_until > now() + (0 if hopeless or self._request.draft else _LONGEST_REST):
            return math.inf
        return max(
            now(),
            model.resting_until,
            self._failed_at.get(model, -math.inf) + _SUMMARY_PAUSE * nobody_waits,
            *(each.started + model.second_try_after() for each in own),
            *(each.started + each.model.patience() for each in self._running),
        )

    def _start(self, model: MonitoredModel) -> None:
        self._waiting.remove(model)
        deadline = self._deadlines.setdefault(model, now() + model.time_allowed(self._request))
        pieces = model.attempt(self._request, deadline=deadline)
        asker = asyncio.current_task()

        async def first() -> str | Finished:
            # A pause in this very moment would reach this task only after it had sent the request.
            if asker and asker.cancelling():
                raise asyncio.CancelledError
            return await anext(pieces)

        self._running.append(_Attempt(model, now(), pieces, asyncio.create_task(first())))

    def _has_answered(self, attempt: _Attempt) -> bool:
        try:
            attempt.first.result()
        except ModelError as error:
            self._running.remove(attempt)
            if error.fault in ("overflow", "too_many_pictures") and not self._running:
                raise
            if error.fault not in ("unavailable", "empty"):
                self._waiting = [model for model in self._waiting if model is not attempt.model]
            if self._request.draft:
                self._waiting.clear()
                if not self._running:
                    raise
            self._errors[attempt.model], self._failed_at[attempt.model] = error, now()
            return False
        return True

    def _best_error(self) -> ModelError:
        """One that leaves hope, if there is one. A copy, or its traceback would grow for ever."""
        errors = [error or model.fault or model.stalled() for model, error in self._errors.items()]
        best = min(errors, key=lambda error: error.fault in ("misconfigured", "over_budget"))
        return ModelError(best.fault, str(best))


async def _end(attempts: Sequence[_Attempt]) -> None:
    for attempt in attempts:
        attempt.first.cancel()
    await asyncio.gather(*(attempt.first for attempt in attempts), return_exceptions=True)
    for attempt in attempts:
        await attempt.pieces.aclose()
