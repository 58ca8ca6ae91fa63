"""Lines to and from the terminal, without blocking the event loop or the exit."""

import contextlib
import errno
import re
import sys
from collections.abc import AsyncIterator
from typing import TextIO

from robot_controller.concurrency import in_daemon_thread
from robot_controller.errors import ControllerError, UsageError

_LONGEST_LINE = 100_000
_TERMINAL_BYTES = 4096
"""Linux drops what is typed or pasted beyond this in one line."""
_CUT_SHORT = "The terminal cut that line short, so it is not used. Split it, or use a file."
_UTF_16 = re.compile("\0|^\udcff\udcfe|^\udcfe\udcff")  # its zero bytes, or its mark
_NOT_UTF_8_AT_ALL = (
    "Standard input is not UTF-8 text. It may be UTF-16, which PowerShell's > writes. "
    "Save it again as UTF-8."
)
_READER_GONE = (errno.EPIPE, errno.EIO, errno.EINVAL)  # a pipe, a terminal, a pipe on Windows


async def typed_lines() -> AsyncIterator[str]:
    """Standard input's lines, stripped, without the empty ones. Raises `UsageError` for UTF-16."""
    if sys.stdin is None:
        return
    # Not `sys.stdin`: Python aborts at exit if a thread is still reading that.
    stream = open(0, encoding="utf-8-sig", errors="surrogateescape", closefd=False)  # noqa: ASYNC230, SIM115
    cuts_lines = sys.platform == "linux" and stream.isatty()
    with contextlib.suppress(OSError):  # as under `nohup`
        while line := await in_daemon_thread(lambda: _next_line(stream)):
            if _UTF_16.search(line) and not stream.isatty():
                raise UsageError(_NOT_UTF_8_AT_ALL)
            if cuts_lines and len(line.encode(errors="surrogateescape")) >= _TERMINAL_BYTES:
                await show(_CUT_SHORT, problem=True)
            elif re.search("[\0\udc80-\udcff]", line):
                await show("That line is not UTF-8 text, so it is not used.", problem=True)
            elif line.strip():
                yield line.strip()


def _next_line(stream: TextIO) -> str:
    """Of a huge line just the start, which is too long for any command and so is refused."""
    line = piece = stream.readline(_LONGEST_LINE)
    while len(piece) == _LONGEST_LINE and not piece.endswith("\n"):
        piece = stream.readline(_LONGEST_LINE)
    return line


def without_controls(text: str) -> str:
    """Text that cannot move a terminal's cursor or retitle its window."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def printable(text: str) -> str:
    """A server's words cannot move the cursor or forge a line."""
    return without_controls(text).replace("\n", " ")


async def show(text: str, *, problem: bool = False) -> None:
    """Raises `ControllerError` if output that is still wanted is lost, as on a full disk."""
    line, stream = f"{without_controls(text)}\n", sys.stderr if problem else sys.stdout
    try:
        await in_daemon_thread(lambda: print(line, end="", file=stream, flush=True))
    except OSError as error:
        if not problem and error.errno not in _READER_GONE:
            raise ControllerError(f"Cannot write to standard output: {error.strerror}.") from None
