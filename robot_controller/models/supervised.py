"""A model that retries, falls back, and comes back."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Sequence

from robot_controller.concurrency import Channel, now
from robot_controller.content import Message
from robot_controller.models.base import Finished, Model, ModelError, Request
from robot_controller.models.race import Race
from robot_controller.models.route import Route

_PROBE_PAUSE = 5.0


class Supervised(Model):
    """Once text is yielded nothing is tried again, so no sentence is ever given twice."""

    def __init__(
        self,
        first: Route,
        fallback: Route | None = None,
        *,
        warm_by_asking: bool = False,
        chores: Sequence[Callable[[], Coroutine[None, None, None]]] = (),
    ) -> None:
        self._first = first
        self._routes = [first, fallback] if fallback else [first]
        self._warm_by_asking = warm_by_asking
        self._chores = chores
        self._probes, self._hints = _Errands(), _Errands()
        self._replies = 0
        self._held_hint: Request | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for route in self._routes:
                group.create_task(route.model.run())
            for chore in self._chores:
                group.create_task(chore())
            group.create_task(self._probes.run(self._probe))
            group.create_task(self._hints.run(self._send_hint))

    async def ready(self) -> None:
        await self._first.model.ready()

    async def stream(self, request: Request) -> AsyncGenerator[str | Finished, None]:
        routes = sorted(self._routes, key=lambda route: route.fault is not None)
        if routes[0] is not self._first and not self._probes.busy and self._is_probe_due():
            self._probes.put(request)
        with self._before_hints(request):
            async with contextlib.aclosing(Race(routes, request).pieces()) as pieces:
                async for route, piece in pieces:
                    if isinstance(piece, Finished) and route is not self._first:
                        piece = dataclasses.replace(piece, fallback=True)
                    yield piece

    def warm(self, request: Request) -> None:
        in_use = min(self._routes, key=lambda route: route.fault is not None)
        in_use.model.warm(request)
        if self._warm_by_asking and self._first.fault is None:
            if self._replies:
                self._held_hint = request
            else:
                self._hints.put(request)

    def forget(self) -> None:
        self._held_hint = None
        self._probes.drop()
        self._hints.drop()
        for route in self._routes:
            route.model.forget()

    def _is_probe_due(self) -> bool:
        return now() >= max(self._first.failed_at + _PROBE_PAUSE, self._first.resting_until)

    async def _probe(self, request: Request) -> None:
        """Give the first model a request that the fallback is answering, and see how it fares."""
        await _drain(self._first.attempt(request, role="probe"))

    async def _send_hint(self, request: Request) -> None:
        messages = request.messages
        if not messages or messages[-1].role != "user":
            messages += (Message("user", (".",)),)
        hint = dataclasses.replace(request, messages=messages, max_tokens=1)
        await _drain(self._first.attempt(hint, role="warming"))

    @contextlib.contextmanager
    def _before_hints(self, request: Request) -> Iterator[None]:
        if request.purpose != "reply":
            yield
            return
        self._held_hint = None
        self._hints.drop()
        self._replies += 1
        try:
            yield
        finally:
            self._replies -= 1
            if self._held_hint and not self._replies:
                self._hints.put(self._held_hint)
                self._held_hint = None


async def _drain(pieces: AsyncGenerator[str | Finished, None]) -> None:
    with contextlib.suppress(ModelError):
        async for _ in pieces:
            pass


class _Errands:
    """Requests that nobody waits for: one at a time, and only the newest is kept waiting."""

    def __init__(self) -> None:
        self._waiting: Channel[Request] = Channel(1)
        self._task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None

    def put(self, request: Request) -> None:
        self._waiting.put(request)

    def drop(self) -> None:
        self._waiting.drain()
        if self._task:
            self._task.cancel()

    async def run(self, errand: Callable[[Request], Coroutine[None, None, None]]) -> None:
        while True:
            async with asyncio.TaskGroup() as group:
                self._task = group.create_task(errand(await anext(self._waiting)))
            self._task = None
