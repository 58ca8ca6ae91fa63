"""Timing without drift: each step is planned from the last one's plan, not from when it ran."""

import asyncio
import bisect
from collections.abc import AsyncIterator, Callable

from robot_controller.concurrency import now


class Schedule:
    """Calls planned for given times. Those planned for the same time keep their order."""

    def __init__(self) -> None:
        self._planned: list[tuple[float, Callable[[], object]]] = []
        self._timer: asyncio.TimerHandle | None = None

    def add(self, at: float, call: Callable[[], object]) -> None:
        bisect.insort(self._planned, (at, call), key=lambda planned: planned[0])
        self._arm()

    def clear(self) -> None:
        self._planned.clear()
        self._arm()

    def _arm(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._planned:
            self._timer = asyncio.get_running_loop().call_at(self._planned[0][0], self._fire)

    def _fire(self) -> None:
        _, call = self._planned.pop(0)
        self._arm()
        call()


async def sleep_until(at: float) -> None:
    await asyncio.sleep(at - now())


async def every(interval: float) -> AsyncIterator[None]:
    """Tick at once, and then steadily. Ticks that were missed are not made up for."""
    at = now()
    while True:
        yield
        at = max(at + interval, now())
        await sleep_until(at)
