"""One tree of expected errors. Each message names the cause and the fix, and is safe to log."""

import os


class ControllerError(Exception):
    """Shown as one plain message, without a traceback."""

    exit_code = 1


def first_of(errors: BaseException) -> BaseException:
    """The error itself, out of the groups in which task groups wrap it."""
    return first_of(errors.exceptions[0]) if isinstance(errors, BaseExceptionGroup) else errors


def system_reason(error: BaseException | None) -> str | None:
    """The operating system's own words, from beneath libraries' errors, which may quote a URL."""
    while error is not None:
        error = first_of(error)
        if isinstance(error, OSError) and error.errno:
            # By name, since importing `ssl` would slow every command's start.
            match type(error).__module__:
                case "builtins":
                    return os.strerror(error.errno)
                case "ssl" | "socket":  # their numbers are not the system's
                    return getattr(error, "verify_message", None) or error.strerror
        error = error.__cause__ or error.__context__
    return None


class UsageError(ControllerError):
    """Bad settings, flags or input files."""

    exit_code = 2


class CommandError(ControllerError):
    """A command was malformed, or cannot be carried out now."""


class AttachmentError(ControllerError):
    """A file could not be fetched or read. The message names it."""
