"""Ways to wait: for a value to change, for an item, and for the first of several things."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Watched(Generic[T]):
    """A value whose readers care only for its latest state."""

    def __init__(self, value: T) -> None:
        self.value = value
        self._changed = asyncio.Event()

    def set(self, value: T) -> None:
        self.value = value
        self._changed.set()

    async def differs_from(self, value: T) -> None:
        while self.value == value:
            self._changed.clear()
            await self._changed.wait()


async def next_within(items: AsyncIterator[T], seconds: float) -> T | None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return await anext(items)
    return None


async def race(*coroutines: Coroutine[Any, Any, object]) -> int:
    """Run until one ends, and cancel the rest. Raise its error, or else return its position."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
    return min(map(tasks.index, done))
