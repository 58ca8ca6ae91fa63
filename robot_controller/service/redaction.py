"""Keeps what libraries log and raise from carrying keys, speech or pictures into the log."""

import re
import traceback

from robot_controller.errors import ControllerError

_WITHHELD = "..."
_PLACEHOLDER = re.compile(r"%(\(\w+\))?[-+#0-9.]*[a-z]")
_DATA = re.compile(
    r"""
      (?<=://) \S* (?=@)                 # a URL's user and password
    | (?<=\S[?\#]) \S+                   # its query or fragment
    | (?<=[(\[{]) .+                     # arguments, lists and objects, to the end of the line
    | (?: (?<!\w) b? ['"] ) .+           # likewise anything quoted
    | (?<=bearer\ ) \S+ | (?<=basic\ ) \S+
    | (?: (?<=key) | (?<=token) | (?<=password) | (?<=secret) ) \s? [=:] .+
    | [\w+/=-]{32,} | \bsk-[\w-]+        # keys and base64
    """,
    re.VERBOSE | re.IGNORECASE,
)


def safe_message(template: str, arguments: object) -> str:
    """The start of a library's message, with numbers as its only arguments."""
    values = iter(arguments if isinstance(arguments, tuple) else ())

    def fill(_placeholder: re.Match[str]) -> str:
        value = next(values, None)
        return str(value) if isinstance(value, int | float) else _WITHHELD

    first_line = template.strip()[:300].partition("\n")[0]
    return _DATA.sub(_WITHHELD, _PLACEHOLDER.sub(fill, first_line) if arguments else first_line)


def safe_traceback(error: BaseException, depth: int = 0) -> str:
    """Where an error arose and of what type it is. Its message is kept only if known to be safe."""
    if depth > 5:
        return ""
    inner = error.exceptions[:3] if isinstance(error, BaseExceptionGroup) else ()
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    frames = [
        f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    parts = [
        *(safe_traceback(each, depth + 1) for each in (cause, *inner) if each is not None),
        "Traceback (most recent call last):",
        *frames[-40:],
        f"{type(error).__name__}: {_safe_reason(error)}",
    ]
    return "\n".join(parts)


def _safe_reason(error: BaseException) -> str:
    match error:
        case ControllerError() | ImportError() | AttributeError() | NameError():
            return str(error)
        case OSError(strerror=str(reason)):
            return reason
        case _:
            return "(message withheld)"
