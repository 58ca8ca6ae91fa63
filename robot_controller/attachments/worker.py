"""The process that reads one file: a pickled job in, a document or the cause of failure out."""

import faulthandler
import os
import pickle
import sys
import threading
from contextlib import suppress
from io import BufferedReader, BufferedWriter
from typing import NamedTuple

from robot_controller.attachments import limits
from robot_controller.attachments.base import Unreadable


class Job(NamedTuple):
    name: str
    data: bytes
    readers: dict[str, str]
    disabled: tuple[str, ...]


def main() -> None:
    from robot_controller.attachments.reading import read_document

    requests, answers = private_pipes()
    job: Job = pickle.load(requests)
    _restrain(requests.fileno())
    try:
        pickle.dump(read_document(*job), answers)
    except Unreadable as error:
        pickle.dump(str(error), answers)
    answers.flush()


def private_pipes() -> tuple[BufferedReader, BufferedWriter]:
    """Takes over standard input and output, so that a library that prints garbles no answer."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    return requests, answers


def _restrain(requests: int) -> None:
    def end_with_the_service() -> None:
        os.read(requests, 1)
        os._exit(1)

    threading.Thread(target=end_with_the_service, daemon=True).start()
    # This one works even if a decoder hangs while it holds the GIL.
    faulthandler.dump_traceback_later(limits.READ_SECONDS + 5, exit=True)
    if sys.platform != "win32":
        import resource

        with suppress(OSError, ValueError):
            os.nice(5)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_WORKER_BYTES,) * 2)
