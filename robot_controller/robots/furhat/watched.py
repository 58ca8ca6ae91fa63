"""A value that tasks can wait on."""

import asyncio
from typing import Generic, TypeVar

T = TypeVar("T")


class Watched(Generic[T]):
    """A value whose readers care only for its latest state."""

    def __init__(self, value: T) -> None:
        self.value = value
        self._changed = asyncio.Event()

    def set(self, value: T) -> None:
        self.value = value
        self._changed.set()

    async def differs_from(self, value: T) -> T:
        """Wait until it is another, and return that."""
        while self.value == value:
            self._changed.clear()
            await self._changed.wait()
        return self.value
