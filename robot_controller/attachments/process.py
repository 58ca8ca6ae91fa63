"""Runs the worker for one file, so that a decoder's crash, hang or memory ends with it.

It is a plain subprocess: `multiprocessing` would run the user's script again, and asyncio's
subprocesses do not work on Windows' selector loop.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from robot_controller.attachments import limits, worker
from robot_controller.attachments.base import Document, Unreadable


def start_worker(module: str) -> subprocess.Popen[bytes]:
    """Runs a module's `main` in a new interpreter, with pipes to and from it."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {module} import main; main()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )


class ReadingProcess:
    """The process that reads one file."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._killed = False

    def read(self, make_job: Callable[[], worker.Job]) -> Document:
        """Blocks. The job is made while the interpreter starts."""
        deadline = threading.Timer(limits.READ_SECONDS, self.kill)
        deadline.daemon = True
        deadline.start()
        try:
            answer = self._ask(make_job)
        finally:
            deadline.cancel()
        if isinstance(answer, Document):
            answer.index  # noqa: B018 - built here, off the event loop
            return answer
        if answer is None and self._killed:
            raise Unreadable("reading it took too long. Attach a smaller or simpler file.")
        raise Unreadable(answer or "its reader crashed. The file may be damaged: save it again.")

    def kill(self) -> None:
        """Safe from any thread, at any time."""
        self._killed = True
        if self._process:
            self._process.kill()

    def _ask(self, make_job: Callable[[], worker.Job]) -> Document | str | None:
        try:
            self._process = process = start_worker(worker.__name__)
        except OSError as error:
            return f"no process could be started to read it: {error.strerror}."
        assert process.stdin and process.stdout
        answer: Document | str | None = None
        with suppress(OSError, EOFError, pickle.UnpicklingError), process:
            try:
                if not self._killed:
                    # Through pipes, pickle works in small frames and lets go of the GIL between.
                    pickle.dump(make_job(), process.stdin)
                    process.stdin.flush()
                    answer = pickle.load(process.stdout)
            finally:
                process.kill()
        return answer
