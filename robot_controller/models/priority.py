"""Keeps other work out of a reply's way, on a server that is slowed by a second request."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import TypeVar

from robot_controller.concurrency import now
from robot_controller.content import pictures_in
from robot_controller.models.base import Request

T = TypeVar("T")

_QUIET_SECONDS = 0.5
"""One draft follows another closely, and a summary started between them would be wasted."""


class Priority:
    """Replies go at once. Warming and summaries go one at a time, while there is no reply."""

    def __init__(self) -> None:
        self._replies = 0
        self._no_reply = asyncio.Event()
        self._last_reply_at = -math.inf
        self._one_at_a_time = asyncio.Lock()
        self._other: tuple[Request, asyncio.Task[object]] | None = None

    @property
    def is_warming(self) -> bool:
        return self._other is not None and self._other[0].purpose == "reply"

    @contextlib.asynccontextmanager
    async def for_reply(self, reply: Request, patience: float) -> AsyncIterator[None]:
        """End the other work, but give warming that reads this reply's pictures time to finish.

        The reply would have to read them anyway, and a server may go on with a cancelled picture.
        """
        self._replies += 1
        self._no_reply.clear()
        try:
            if self._other:
                other, task = self._other
                needed = set(pictures_in(other.parts())) <= set(pictures_in(reply.parts()))
                if self.is_warming and needed:
                    await asyncio.wait([task], timeout=patience)
                task.cancel()
                await asyncio.wait([task])
            yield
        finally:
            self._replies -= 1
            self._last_reply_at = now()
            if not self._replies:
                self._no_reply.set()

    async def in_spare_time(
        self, request: Request, work: Callable[[], Coroutine[None, None, T]]
    ) -> T | None:
        """Do the work for this request, and return None if a reply cut it short."""
        quiet = _QUIET_SECONDS if request.purpose == "summary" else 0
        async with self._one_at_a_time:
            while self._replies or now() < self._last_reply_at + quiet - 0.001:
                await self._no_reply.wait()
                await asyncio.sleep(self._last_reply_at + quiet - now())
            task = asyncio.create_task(work())
            self._other = request, task
            try:
                await asyncio.wait([task])
            finally:
                self._other = None
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)
        return None if task.cancelled() else task.result()
