"""Calls a function in another process, so that its crash, hang or memory ends with that process.

It is a plain subprocess: `multiprocessing` would run the user's script again, and asyncio's
subprocesses do not work on Windows' selector loop.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from robot_controller.attachments import child_process
from robot_controller.concurrency import in_daemon_thread


class Worker:
    """A process that serves one `module:function`. Raises `OSError` if it cannot be started."""

    def __init__(self, function_name: str) -> None:
        program = f"from {child_process.__name__} import serve; serve({function_name!r})"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        self._pipes = threading.Lock()
        self.has_answered = False

    async def call(self, *arguments: object) -> Any:
        """Raises `EOFError` if the process has ended.

        Cancelling is safe: the call runs on, so that its answer is not left for the next one.
        """
        return await in_daemon_thread(lambda: self._exchange(arguments))

    async def aclose(self) -> None:
        self._process.kill()
        await in_daemon_thread(self._reap)

    def _exchange(self, arguments: tuple[object, ...]) -> Any:
        assert self._process.stdin and self._process.stdout
        with self._pipes:
            try:
                # Through pipes, pickle works in small frames and lets go of the GIL between.
                pickle.dump(arguments, self._process.stdin)
                self._process.stdin.flush()
                answer = pickle.load(self._process.stdout)
            except (OSError, ValueError, pickle.UnpicklingError):
                raise EOFError from None
        self.has_answered = True
        return answer

    def _reap(self) -> None:
        with self._pipes, suppress(OSError), self._process:
            pass  # Leaving the block closes the pipes and waits for the process.
