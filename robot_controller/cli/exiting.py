"""How the program ends."""

import atexit
import contextlib
import os
import signal
import sys
from collections.abc import Iterator


def stop_signals() -> list[signal.Signals]:
    """Ctrl-C, a service manager's, Windows' Ctrl-Break, and a closed terminal's."""
    names = ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP")
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # `nohup` ignores the last, so that the program outlives its terminal.
    return [s for s in known if s.name != "SIGHUP" or signal.getsignal(s) != signal.SIG_IGN]


@contextlib.contextmanager
def exit_without_teardown() -> Iterator[None]:
    """For a program's whole life. It exits after Python's own handlers, but before C libraries'.

    Those free what a daemon thread may still be using, in OpenSSL for one, and that is a crash.
    """
    status = 1

    def leave() -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)

    atexit.register(leave)  # the first in is the last to run
    try:
        yield
        status = 0
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else int(bool(request.code))
        raise
