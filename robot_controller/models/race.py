"""Gets one request its first words, from whichever attempt has them first."""

import asyncio
import math
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass

from robot_controller.concurrency import now
from robot_controller.models.base import Finished, ModelError, Request
from robot_controller.models.route import Route

_ATTEMPTS_EACH = 3
_LONGEST_REST = 10.0
"""A visitor is better told of the trouble than kept waiting for longer than this."""


@dataclass(eq=False)
class _Attempt:
    route: Route
    started: float
    pieces: AsyncGenerator[str | Finished, None]
    first: asyncio.Future[str | Finished]


class Race:
    """The next attempt starts when the last fails, or beside it when that is late."""

    def __init__(self, routes: Sequence[Route], request: Request) -> None:
        self._request = request
        self._waiting = list(routes) * _ATTEMPTS_EACH
        self._running: list[_Attempt] = []
        self._errors: dict[Route, ModelError | None] = dict.fromkeys(routes)
        self._deadlines: dict[Route, float] = {}

    async def pieces(self) -> AsyncGenerator[tuple[Route, str | Finished], None]:
        """The winner's answer. Every other attempt is over before it starts."""
        try:
            winner = await self._first_to_answer()
            losers = [attempt for attempt in self._running if attempt is not winner]
            for loser in losers:
                if loser.started < winner.started and loser.route is not winner.route:
                    loser.route.mark_unwell(loser.route.stalled())
            await _end(losers)
            yield winner.route, winner.first.result()
            async for piece in winner.pieces:
                yield winner.route, piece
        finally:
            await _end(self._running)

    async def _first_to_answer(self) -> _Attempt:
        while True:
            route, due = self._next_attempt()
            if route and due <= now():
                self._start(route)
            elif self._running:
                await asyncio.wait(
                    [attempt.first for attempt in self._running],
                    timeout=due - now() if route else None,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                for attempt in [each for each in self._running if each.first.done()]:
                    if self._has_answered(attempt):
                        return attempt
            elif route:
                await asyncio.sleep(due - now())
            else:
                raise self._best_error()

    def _next_attempt(self) -> tuple[Route | None, float]:
        dues = [(route, self._due(route)) for route in self._waiting]
        in_time = [
            (route, due) for route, due in dues if due < self._deadlines.get(route, math.inf)
        ]
        return min(in_time, key=lambda pair: pair[1], default=(None, math.inf))

    def _due(self, route: Route) -> float:
        own = [attempt for attempt in self._running if attempt.route is route]
        nobody_waits = self._request.purpose == "summary"
        if len(own) > 1 or (self._running and nobody_waits):
            return math.inf
        hopeless = route.fault and route.fault.fault == "misconfigured"
        if route.resting_until > now() + (0 if hopeless else _LONGEST_REST):
            return math.inf
        return max(
            now(),
            route.resting_until,
            *(each.started + route.second_try_after() for each in own),
            *(each.started + each.route.patience() for each in self._running),
        )

    def _start(self, route: Route) -> None:
        self._waiting.remove(route)
        deadline = self._deadlines.setdefault(route, now() + route.time_allowed(self._request))
        pieces = route.attempt(self._request, deadline=deadline)
        self._running.append(_Attempt(route, now(), pieces, asyncio.ensure_future(anext(pieces))))

    def _has_answered(self, attempt: _Attempt) -> bool:
        try:
            attempt.first.result()
        except ModelError as error:
            self._running.remove(attempt)
            if error.fault in ("overflow", "too_many_pictures") and not self._running:
                raise
            if error.fault not in ("unavailable", "empty"):
                self._waiting = [route for route in self._waiting if route is not attempt.route]
            self._errors[attempt.route] = error
            return False
        return True

    def _best_error(self) -> ModelError:
        """One that leaves hope, if there is one. A copy, or its traceback would grow for ever."""
        errors = [error or route.fault or route.stalled() for route, error in self._errors.items()]
        best = min(errors, key=lambda error: error.fault in ("misconfigured", "over_budget"))
        return ModelError(best.fault, str(best))


async def _end(attempts: Sequence[_Attempt]) -> None:
    for attempt in attempts:
        attempt.first.cancel()
    await asyncio.gather(*(attempt.first for attempt in attempts), return_exceptions=True)
    for attempt in attempts:
        await attempt.pieces.aclose()
