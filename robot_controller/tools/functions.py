"""Typed Python functions as tools."""

import contextlib
import inspect
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin, overload

from pydantic import Field, PydanticUserError
from pydantic_core import to_json

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.tools import DEFAULT_MAX_RESULT, DEFAULT_TIMEOUT
from robot_controller.errors import UsageError
from robot_controller.models.base import ToolSpec
from robot_controller.tools.arguments import Arguments
from robot_controller.tools.base import Breakdown, Offer, ToolError, checked_name

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

_MAX_THREADS = 16
"""For each function. A call that has timed out keeps its thread until it returns."""


@dataclass(frozen=True, kw_only=True)
class _Options:
    read_only: bool = False
    timeout: float = DEFAULT_TIMEOUT
    max_result: int = DEFAULT_MAX_RESULT


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *, read_only: bool = ..., timeout: float = ..., max_result: int = ...
) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Give a function the options that the keys of the same names give to a `[tools.NAME]`."""

    def mark(function: F) -> F:
        vars(function)["_tool_options"] = _Options(**options)
        return function

    return mark if function is None else mark(function)


def offer_function(function: Function) -> Offer:
    """Its docstring is its description. Raises `UsageError` if it cannot be described."""
    name = checked_name(getattr(function, "__name__", type(function).__name__))
    if not (description := inspect.getdoc(function)):
        raise UsageError(f"The tool {name} needs a docstring, which tells the model its purpose.")
    arguments = _arguments_of(function, name)
    options: _Options = getattr(function, "_tool_options", _Options())
    threads = threading.BoundedSemaphore(_MAX_THREADS)

    def in_thread(values: dict[str, Any]) -> Any:
        if not threads.acquire(blocking=False):
            raise Breakdown("its earlier calls have not returned", may_have_run=False)
        try:
            with _crashes_named():  # here, since a future cannot carry every error
                return function(**values)
        finally:
            threads.release()

    async def run(written: str) -> str:
        with _crashes_named():
            values = arguments.read(written)
            if inspect.iscoroutinefunction(function):
                result = function(**values)
            else:
                result = await in_daemon_thread(lambda: in_thread(values))
            return _as_text(await result if inspect.isawaitable(result) else result)

    spec = ToolSpec(name, description, arguments.schema)
    return Offer(spec, run, name, options.read_only, options.timeout, options.max_result)


def _arguments_of(function: Function, name: str) -> Arguments:
    parameters: dict[str, tuple[Any, Any]] = {}
    try:
        for each in inspect.signature(function, eval_str=True).parameters.values():
            by_name = each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
            if each.annotation is each.empty or not by_name:
                raise UsageError(f"The tool {name}: {each.name} should be named, and have a type.")
            default = ... if each.default is each.empty else each.default
            parameters[each.name] = (_described(each.annotation), default)
        return Arguments(parameters)
    except (NameError, PydanticUserError):
        raise UsageError(
            f"The tool {name} takes a type that is not imported, or that JSON cannot express."
        ) from None


def _described(kind: Any) -> Any:
    """`Annotated[str, "the weekday"]` describes an argument, as pydantic's `Field` does."""
    marks = get_args(kind)[1:] if get_origin(kind) is Annotated else ()
    text = next((mark for mark in marks if isinstance(mark, str)), None)
    return Annotated[kind, Field(description=text)] if text else kind


def _as_text(result: object) -> str:
    if result is None:
        return ""
    return result if isinstance(result, str) else to_json(result, fallback=str).decode()


@contextlib.contextmanager
def _crashes_named() -> Iterator[None]:
    """Without the error's message, which may hold a key or a visitor's words."""
    try:
        yield
    except (ToolError, Breakdown):
        raise
    except (Exception, SystemExit) as error:
        frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
        place = f"{Path(frame.f_code.co_filename).name}, line {line}"
        raise Breakdown(f"it raised {type(error).__name__} in {place}", may_have_run=True) from None
