"""The log on stderr: readable on a terminal, JSON lines anywhere else."""

import contextlib
import json
import logging
import os
import queue
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from robot_controller.service.redaction import safe_message, safe_traceback
from robot_controller.stdio import printable

_OURS = "robot_controller"
_SOURCE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_ROUTINE = ("turn_finished", "command_handled", "tool_called")
"""Kept off a terminal, where they would come between the lines of a conversation."""
_COLOURS = {"debug": 2, "warning": 33, "error": 31, "critical": 31}
_SYSLOG_PRIORITIES = {"debug": 7, "warning": 4, "error": 3, "critical": 2}
_CAPACITY = 2000
_FLUSH_SECONDS = 0.3


def configure_logs(verbose: bool) -> None:
    """Take over the process's logging, warnings and reports of uncaught errors."""
    # Below a warning, libraries log whole requests, with keys and pictures.
    library_level = logging.WARNING if verbose else logging.ERROR
    logging.basicConfig(handlers=[_Log(verbose, library_level)], level=library_level, force=True)
    logging.getLogger(_OURS).setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.captureWarnings(True)
    # The Remote API's client and `transformers` add handlers that write straight to stderr.
    logging.setLoggerClass(_RoutedLogger)
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            logger.addFilter(_to_root_alone)
    sys.excepthook = lambda kind, error, trace: _log_uncaught(error)
    threading.excepthook = lambda crash: _log_uncaught(crash.exc_value)


class _Log(logging.Handler):
    """A handler that writes from a thread, so that a blocked or full stderr delays nobody.

    While stderr takes nothing, lines beyond the capacity are dropped, and later counted.
    """

    def __init__(self, verbose: bool, library_level: int) -> None:
        super().__init__()
        self._verbose, self._library_level = verbose, library_level
        self._terminal, stream = os.isatty(2), os.fstat(2)
        self._journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
        self._lines: queue.Queue[str | threading.Event] = queue.Queue(_CAPACITY)
        self._dropped = 0
        threading.Thread(target=self._write_for_ever, name="log", daemon=True).start()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] != _OURS:
            return record.levelno >= self._library_level
        routine = getattr(record, "fields", {}).get("type") in _ROUTINE
        return self._verbose or not (self._terminal and routine and record.levelno == logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        render = self._for_terminal if self._terminal else self._for_machines
        try:
            if self._dropped and self._lines.qsize() < _CAPACITY // 2:
                loss = f"{self._dropped} lines of this log were lost: they could not be written."
                self._lines.put_nowait(render("warning", {"event": loss}))
                self._dropped = 0
            self._lines.put_nowait(render(record.levelname.lower(), _safe_fields(record)))
        except Exception:  # `handleError` would print the raw record, and wait for stderr.
            self._dropped += 1

    def flush(self) -> None:
        """Called at exit, which it delays only briefly."""
        written = threading.Event()
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(written)
            written.wait(_FLUSH_SECONDS)

    def _for_terminal(self, level: str, fields: dict[str, Any]) -> str:
        trace = fields.pop("exception", None)
        labels = [] if level in ("debug", "info") else [f"{level}:"]
        if "logger" in fields:
            labels.append(f"{fields.pop('logger')}:")
        words = [f"{datetime.now():%H:%M:%S}", *labels, fields.pop("event")]
        if self._verbose:
            words += [f"{key}={value}" for key, value in fields.items()]
        text = printable(" ".join(words))
        if os.name == "posix" and not os.environ.get("NO_COLOR"):
            text = f"\x1b[{_COLOURS.get(level, 36)}m{text}\x1b[0m"
        return f"{text}\n{trace}" if trace else text

    def _for_machines(self, level: str, fields: dict[str, Any]) -> str:
        timestamp = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        # The journal takes the prefix off again, and `journalctl -p` selects by it.
        prefix = f"<{_SYSLOG_PRIORITIES.get(level, 6)}>" if self._journal else ""
        return prefix + json.dumps(fields | {"level": level, "timestamp": timestamp}, default=repr)

    def _write_for_ever(self) -> None:
        # Not `sys.stderr`: Python needs that object's lock to exit.
        with open(2, "w", errors="backslashreplace", buffering=1, closefd=False) as stderr:
            while True:
                line = self._lines.get()
                if isinstance(line, threading.Event):
                    line.set()
                    continue
                with contextlib.suppress(OSError):
                    stderr.write(line + "\n")


def _safe_fields(record: logging.LogRecord) -> dict[str, Any]:
    # By who wrote it, not by its logger's name: some libraries are handed a logger of ours.
    if record.pathname.startswith(_SOURCE):
        fields = {**getattr(record, "fields", {}), "event": record.getMessage()}
    else:
        fields = {"event": safe_message(str(record.msg), record.args), "logger": record.name}
    if record.exc_info and record.exc_info[1]:
        fields["exception"] = safe_traceback(record.exc_info[1])
    return fields


def _log_uncaught(error: BaseException | None) -> None:
    logging.getLogger(_OURS).critical("Unexpected error. Please report it.", exc_info=error)


def _to_root_alone(record: logging.LogRecord) -> bool:
    logging.root.handle(record)
    return False


class _RoutedLogger(logging.Logger):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.addFilter(_to_root_alone)
