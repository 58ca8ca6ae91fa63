"""The few concurrency tools that several packages share."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, Generic, Self, TypeVar
from weakref import WeakSet

T = TypeVar("T")


def now() -> float:
    """The clock behind every `at` and duration: monotonic, and virtual in tests."""
    return asyncio.get_running_loop().time()


class Channel(Generic[T]):
    """A bounded queue that never makes its writer wait: when full, it drops the oldest item.

    With `capacity=1` it holds just the newest value. Cancelling a read loses nothing.
    """

    def __init__(self, capacity: int) -> None:
        self._items: deque[T] = deque(maxlen=capacity)
        self._changed = asyncio.Event()
        self._closed = False
        self.dropped = 0

    def put(self, item: T) -> None:
        if len(self._items) == self._items.maxlen:
            self.dropped += 1
        self._items.append(item)
        self._changed.set()

    def close(self) -> None:
        """End iteration once the remaining items are read."""
        self._closed = True
        self._changed.set()

    def drain(self) -> list[T]:
        """Take whatever is waiting."""
        items = list(self._items)
        self._items.clear()
        return items

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        while not self._items:
            if self._closed:
                raise StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()
        return self._items.popleft()


class BackOff:
    """The pauses between attempts at something that keeps failing. Each is twice the last."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self._next = first

    def reset(self) -> None:
        self._next = self._first

    def take(self) -> float:
        """The seconds to pause for now."""
        seconds, self._next = self._next, min(2 * self._next, self._longest)
        return seconds

    async def pause(self) -> None:
        await asyncio.sleep(self.take())


class Tasks:
    """An owner for tasks that come and go, which takes work from plain callbacks.

    Unlike in a `TaskGroup`, one failure does not end all: a bug in one turn goes to the loop's
    exception handler, and the robot talks on.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._cancelled: WeakSet[asyncio.Task[Any]] = WeakSet()
        """`Task.cancelling` cannot tell: it is also true while a timeout of the task fires."""

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self, task: asyncio.Task[Any]) -> None:
        """Only once, since a second cancellation would cut short its tidying up."""
        if task not in self._cancelled:
            self._cancelled.add(task)
            task.cancel()

    def __len__(self) -> int:
        return len(self._running)

    def cancel_all(self) -> None:
        for task in self._running:
            self.cancel(task)

    async def stop(self) -> None:
        """Cancel them all and wait for them."""
        while self._running:
            self.cancel_all()
            await asyncio.wait(self._running)
            await asyncio.sleep(0)  # their done callbacks

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            context = {"message": "A task of the dialogue failed", "exception": error}
            task.get_loop().call_exception_handler(context)


async def in_daemon_thread(call: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, for calls that may block for long: they cannot delay the exit."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def wait_at_most(event: asyncio.Event, seconds: float) -> bool:
    """Whether the event was set in that time."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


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


@contextlib.asynccontextmanager
async def in_background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run it for the length of the block. Errors, its own or the block's, come out ungrouped."""
    try:
        async with asyncio.TaskGroup() as group:
            task = group.create_task(work)
            yield
            task.cancel()
    except BaseExceptionGroup as errors:
        if len(errors.exceptions) > 1:
            raise
        error = errors.exceptions[0]
        raise error from error.__cause__
