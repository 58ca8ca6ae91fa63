"""Lines to and from the terminal, without blocking the event loop or the exit."""

import contextlib
import re
import sys
from collections.abc import AsyncIterator

from robot_controller.concurrency import in_daemon_thread

_LONGEST_LINE = 100_000


async def typed_lines() -> AsyncIterator[str]:
    """Standard input's lines, stripped, without the empty ones."""
    if sys.stdin is None:
        return
    # Not `sys.stdin`: Python aborts at exit if a thread is still reading that.
    stream = open(0, encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: ASYNC230, SIM115
    with contextlib.suppress(OSError):  # as under `nohup`
        while line := await in_daemon_thread(lambda: stream.readline(_LONGEST_LINE)):
            if line.strip():
                yield line.strip()


def without_controls(text: str) -> str:
    """Text that cannot move a terminal's cursor or retitle its window."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


async def show(text: str, *, problem: bool = False) -> None:
    text = without_controls(text)
    with contextlib.suppress(BrokenPipeError):
        await in_daemon_thread(
            lambda: print(f"{text}\n", end="", file=sys.stderr if problem else None, flush=True)
        )
