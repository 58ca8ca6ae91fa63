"""Turns each way of being told to stop into one cancellation, so that the robot is left at rest."""

import asyncio
import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from robot_controller.cli.exiting import stop_signals

T = TypeVar("T")

_CTRL_CLOSE_EVENT = 2


def run_until_stopped(main: Coroutine[Any, Any, T]) -> T | None:
    """Run a command's coroutine. The result is None if a signal or a closing window stopped it."""

    async def stoppable() -> T | None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(main)

        def cancel_once() -> None:
            if not task.cancelling():  # A second would cut the tidying short.
                task.cancel()

        def stop(*_: object) -> None:
            if not task.done():
                loop.call_soon_threadsafe(cancel_once)

        for number in stop_signals():
            signal.signal(number, stop)
        with _when_console_closes(stop):
            await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    # MQTT and pyzmq need a selector loop, which is not the default on Windows.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(stoppable())


@contextlib.contextmanager
def _when_console_closes(stop: Callable[[], None]) -> Iterator[None]:
    """Windows ends the process when the handler returns, or after 5 s, so the handler waits."""
    if sys.platform != "win32":
        yield
        return
    import ctypes

    stopped = threading.Event()

    def handle(event: int) -> bool:
        if event == _CTRL_CLOSE_EVENT:
            stop()
            stopped.wait()
        return event == _CTRL_CLOSE_EVENT

    handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(handle)
    ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        stopped.set()
        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, False)
