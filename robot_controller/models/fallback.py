"""A model that retries, falls back, and comes back."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable, Coroutine

from robot_controller.concurrency import Channel, now
from robot_controller.content import Message
from robot_controller.models.base import Capacity, Model, ModelError, Request
from robot_controller.models.monitoring import MonitoredModel, Pieces
from robot_controller.models.race import Race

_PROBE_PAUSE = 5.0


class ModelWithFallback(Model):
    """It asks whichever of its models is well, and asks again if that fails.

    Once text is yielded nothing is tried again, so no sentence is ever given twice.
    """

    def __init__(self, first: MonitoredModel, fallback: MonitoredModel | None = None) -> None:
        self._first = first
        self._models = [first, fallback] if fallback else [first]
        self._probes, self._warming = _BackgroundRequests(), _BackgroundRequests()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for monitored in self._models:
                group.create_task(monitored.model.run())
                group.create_task(monitored.check_at_start())
            group.create_task(self._probes.run(self._probe))
            group.create_task(self._warming.run(self._warm))

    async def ready(self) -> None:
        await self._first.model.ready()

    def stream(self, request: Request) -> Pieces:
        models = self._by_health()
        if models[0] is not self._first and not self._probes.busy and self._is_probe_due():
            self._probes.put(dataclasses.replace(request, draft=False))
        if request.purpose == "reply":
            self._drop_unsent_warming()
        return Race(models, request).pieces()

    def capacity(self) -> Capacity:
        return self._by_health()[0].capacity()

    def can_spare(self) -> bool:
        return self._by_health()[0].can_spare()

    def warm(self, request: Request) -> None:
        self._by_health()[0].model.warm(request)
        settings = self._first.settings
        warms_itself = settings.is_embedded or settings.speech
        if settings.sees_ahead and not warms_itself and self._first.fault is None:
            self._drop_unsent_warming()
            self._warming.put(request)

    def forget(self) -> None:
        self._probes.drop()
        self._warming.drop()
        for model in self._models:
            model.forget()

    def _by_health(self) -> list[MonitoredModel]:
        return sorted(self._models, key=lambda model: model.fault is not None)

    def _is_probe_due(self) -> bool:
        return now() >= max(self._first.failed_at + _PROBE_PAUSE, self._first.resting_until)

    def _drop_unsent_warming(self) -> None:
        self._warming.drop(under_way=not self._first.priority.is_warming)

    async def _probe(self, request: Request) -> None:
        """Give the first model a request that the fallback is answering, and see how it fares."""
        await _drain(self._first.attempt(request, role="probe"))

    async def _warm(self, request: Request) -> None:
        messages = request.messages
        if not messages or messages[-1].role != "user":
            messages += (Message("user", (".",)),)
        request = dataclasses.replace(request, messages=messages, max_tokens=1)
        await _drain(self._first.attempt(request, role="warming"))


async def _drain(pieces: Pieces) -> None:
    with contextlib.suppress(ModelError):
        async for _ in pieces:
            pass


class _BackgroundRequests:
    """Requests that nobody waits for: one at a time, and only the newest is kept waiting."""

    def __init__(self) -> None:
        self._waiting: Channel[Request] = Channel(1)
        self._task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None

    def put(self, request: Request) -> None:
        self._waiting.put(request)

    def drop(self, *, under_way: bool = True) -> None:
        self._waiting.drain()
        if self._task and under_way:
            self._task.cancel()

    async def run(self, send: Callable[[Request], Coroutine[None, None, None]]) -> None:
        while True:
            async with asyncio.TaskGroup() as group:
                self._task = group.create_task(send(await anext(self._waiting)))
            self._task = None
