"""The log on stderr: readable on a terminal, JSON lines anywhere else."""

import logging
import os
import sys
import threading

import structlog
from structlog.typing import EventDict, Processor

from robot_controller.service.log_output import BackgroundHandler
from robot_controller.service.redaction import safe_message, safe_traceback
from robot_controller.stdio import printable

_OURS = "robot_controller"
_ROUTINE = ("turn_finished", "command_handled", "tool_called")
"""Kept off a terminal, where they would come between the lines of a conversation."""
_COLOURS = {"debug": 2, "warning": 33, "error": 31, "critical": 31}
_SYSLOG_PRIORITIES = {"debug": 7, "warning": 4, "error": 3, "critical": 2}


def configure_logs(verbose: bool) -> None:
    """Take over the process's logging, warnings and reports of uncaught errors."""
    terminal = os.isatty(2)
    level = logging.DEBUG if verbose else logging.INFO
    # Below a warning, libraries log whole requests, with keys and pictures.
    library_level = logging.WARNING if verbose else logging.ERROR

    def wanted(record: logging.LogRecord) -> bool:
        if not _is_ours(record):
            return record.levelno >= library_level
        routine = isinstance(record.msg, dict) and record.msg.get("type") in _ROUTINE
        return verbose or not (terminal and routine and record.levelno == logging.INFO)

    handler = BackgroundHandler()
    handler.addFilter(wanted)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                _redact,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.stdlib.add_log_level,
                *(_for_terminal(verbose) if terminal else _for_machines()),
            ],
            use_get_message=False,
            pass_foreign_args=True,
        )
    )
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
    logging.getLogger(_OURS).setLevel(level)
    logging.captureWarnings(True)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )
    _bypass_library_handlers()  # After structlog, which sets a logger class of its own.
    sys.excepthook = lambda kind, error, trace: _log_uncaught(error)
    threading.excepthook = lambda crash: _log_uncaught(crash.exc_value)


def _log_uncaught(error: BaseException | None) -> None:
    logging.getLogger(_OURS).critical("Unexpected error. Please report it.", exc_info=error)


def _is_ours(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] == _OURS


def _to_root_alone(record: logging.LogRecord) -> bool:
    logging.root.handle(record)
    return False


class _RoutedLogger(logging.Logger):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.addFilter(_to_root_alone)


def _bypass_library_handlers() -> None:
    """The Remote API's client and `transformers` add handlers that write straight to stderr."""
    logging.setLoggerClass(_RoutedLogger)
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            logger.addFilter(_to_root_alone)


def _redact(_logger: object, _level: str, line: EventDict) -> EventDict:
    record: logging.LogRecord = line["_record"]
    if not line["_from_structlog"]:
        message, arguments = line["event"], line.pop("positional_args", ())
        line["event"] = message if _is_ours(record) else safe_message(message, arguments)
    if not _is_ours(record):
        line["logger"] = record.name
    line.pop("stack_info", None)
    return _format_error(_logger, _level, line)


_format_error = structlog.processors.ExceptionRenderer(lambda raised: safe_traceback(raised[1]))


def _for_terminal(verbose: bool) -> list[Processor]:
    coloured = os.name == "posix" and not os.environ.get("NO_COLOR")

    def render(_logger: object, _level: str, line: EventDict) -> str:
        level, trace = line.pop("level"), line.pop("exception", None)
        labels = [] if level in ("debug", "info") else [f"{level}:"]
        if "logger" in line:
            labels.append(f"{line.pop('logger')}:")
        words = [line.pop("timestamp"), *labels, str(line.pop("event"))]
        if verbose:
            words += [f"{key}={value}" for key, value in line.items()]
        text = printable(" ".join(words))
        if coloured:
            text = f"\x1b[{_COLOURS.get(level, 36)}m{text}\x1b[0m"
        return f"{text}\n{trace}" if trace else text

    return [structlog.processors.TimeStamper("%H:%M:%S", utc=False), render]


def _for_machines() -> list[Processor]:
    to_json, stream = structlog.processors.JSONRenderer(), os.fstat(2)
    journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def render(logger: object, level: str, line: EventDict) -> str:
        # The journal takes the prefix off again, and `journalctl -p` selects by it.
        prefix = f"<{_SYSLOG_PRIORITIES.get(level, 6)}>" if journal else ""
        return f"{prefix}{to_json(logger, level, line)!s}"

    return [structlog.processors.TimeStamper("iso"), render]
