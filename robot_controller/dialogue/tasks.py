"""An owner for tasks that come and go."""

import asyncio
from collections.abc import Coroutine
from typing import Any
from weakref import WeakSet


class Tasks:
    """Unlike a `TaskGroup` it takes work from plain callbacks, and one failure does not end all.

    A bug in one turn goes to the loop's exception handler, and the robot talks on.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()
        self.cancelled: WeakSet[asyncio.Task[None]] = WeakSet()
        """`Task.cancelling` cannot tell: it is also true while a timeout of the task fires."""

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self, task: asyncio.Task[None]) -> None:
        """Only once, since a second cancellation would cut short its tidying up."""
        if task not in self.cancelled:
            self.cancelled.add(task)
            task.cancel()

    async def stop(self) -> None:
        """Cancel them all and wait for them."""
        while self._running:
            for task in self._running:
                self.cancel(task)
            await asyncio.wait(self._running)
            await asyncio.sleep(0)  # their done callbacks

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            context = {"message": "A task of the dialogue failed", "exception": error}
            task.get_loop().call_exception_handler(context)
