"""Keeps other work out of a reply's way, on a server that is slowed by a second request."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator

from robot_controller.concurrency import now, wait_at_most
from robot_controller.content import pictures_in
from robot_controller.models.base import Request

_QUIET_SECONDS = 0.5
"""One draft follows another closely, and a summary started between them would be wasted."""
_JUST_AFTER = 3.0
"""For this long after a reply, the robot's speech and the visitor's next turn are still to come."""
_LULL = 30.0


class Priority:
    """Replies go at once. Warming and summaries go one at a time, while there is no reply."""

    def __init__(self) -> None:
        self._replies = 0
        self._last_reply_at = -math.inf
        self._other: tuple[Request, asyncio.Timeout] | None = None
        self._ended = asyncio.Event()

    @property
    def is_warming(self) -> bool:
        return self._other is not None and self._other[0].purpose == "reply"

    @contextlib.asynccontextmanager
    async def for_reply(self, reply: Request, patience: float) -> AsyncIterator[None]:
        """End the other work, but give warming that reads this reply's pictures time to finish.

        The reply would have to read them anyway, and a server may go on with a cancelled picture.
        """
        self._replies += 1
        try:
            while self._other:
                other, limit = self._other
                needed = set(pictures_in(other.parts())) <= set(pictures_in(reply.parts()))
                end = now() + (patience if self.is_warming and needed else 0)
                if not limit.expired():
                    limit.reschedule(min(end, limit.when() or math.inf))
                await self._until_one_ends(_LULL)
            yield
        finally:
            self._replies -= 1
            self._last_reply_at = now()
            self._ended.set()

    @contextlib.asynccontextmanager
    async def in_spare_time(
        self, request: Request, *, unstoppable: bool = False
    ) -> AsyncIterator[None]:
        """The block is entered when the server is free, and left at once if a reply needs it.

        Work that the server would not stop starts only when the next reply is furthest off.
        """
        while (seconds := self._time_until_free(request, unstoppable)) > 0.001:
            await self._until_one_ends(seconds)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None) as limit:
                    self._other = request, limit
                    yield
        finally:
            self._other = None
            self._ended.set()

    def _time_until_free(self, request: Request, unstoppable: bool) -> float:
        if self._replies or self._other:
            return _LULL
        idle = now() - self._last_reply_at
        if unstoppable and idle > _JUST_AFTER:
            return _LULL - idle
        return _QUIET_SECONDS - idle if request.purpose == "summary" else 0

    async def _until_one_ends(self, seconds: float) -> None:
        self._ended.clear()
        await wait_at_most(self._ended, seconds)
