"""What a `Worker`'s process runs: pickled arguments in, a function's pickled result out."""

import os
import pickle
import pkgutil
import threading
from queue import SimpleQueue
from typing import Any


def serve(function_name: str) -> None:
    """Ends as soon as the service does, even in the middle of a call."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A library that prints must garble no answer.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    calls: SimpleQueue[tuple[Any, ...]] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        function = pkgutil.resolve_name(function_name)
        while True:
            pickle.dump(function(*calls.get()), answers)
            answers.flush()
    finally:
        os._exit(1)
