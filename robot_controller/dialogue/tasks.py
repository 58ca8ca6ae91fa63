"""An owner for tasks that come and go."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Tasks:
    """Unlike a `TaskGroup` it takes work from plain callbacks, and one failure does not end all.

    A bug in one turn goes to the loop's exception handler, and the robot talks on.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def stop(self) -> None:
        """Cancel them all and wait for them."""
        while self._running:
            for task in self._running:
                cancel_once(task)
            await asyncio.wait(self._running)
            await asyncio.sleep(0)  # their done callbacks

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            context = {"message": "A task of the dialogue failed", "exception": error}
            task.get_loop().call_exception_handler(context)


def cancel_once(task: asyncio.Task[None]) -> None:
    """A second cancellation would cut short the task's tidying up."""
    if not task.cancelling():
        task.cancel()
