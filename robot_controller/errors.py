"""One tree of expected errors. Each message names the cause and the fix, and is safe to log."""


class ControllerError(Exception):
    """Shown as one plain message, without a traceback."""

    exit_code = 1


def first_of(errors: BaseException) -> BaseException:
    """The error itself, out of the groups in which task groups wrap it."""
    return first_of(errors.exceptions[0]) if isinstance(errors, BaseExceptionGroup) else errors


class UsageError(ControllerError):
    """Bad settings, flags or input files."""

    exit_code = 2


class CommandError(ControllerError):
    """A command was malformed, or cannot be carried out now."""


class AttachmentError(ControllerError):
    """A file could not be fetched or read. The message names it."""
