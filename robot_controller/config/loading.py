"""Reads the settings from flags, the environment and a file, and says exactly what is wrong."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from robot_controller.config.base import FromFolder, Section, read_text_file
from robot_controller.config.settings import Settings
from robot_controller.errors import UsageError

ENV_PREFIX = "ROBOT_CONTROLLER_"
Location = tuple[str | int, ...]


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_nested_delimiter="__", env_ignore_empty=True
    )


def load_settings(file: Path | str | None = None, **overrides: Mapping[str, Any]) -> Settings:
    """Overrides such as `robot={"host": "furhat"}` beat the environment, which beats the file.

    Raises `UsageError`, naming where each bad value came from.
    """
    layers: dict[str, Mapping[str, Any]] = {
        str(file): _read_file(Path(file)) if file else {},
        "the environment": _read_environment(),
        "the command line": overrides,
    }
    merged: dict[str, Any] = {}
    for layer in layers.values():
        merged = _merge(merged, layer)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        problems = (_explain(problem, layers) for problem in error.errors()[:10])
        raise UsageError("\n".join(dict.fromkeys(problems))) from None


class _EscapedPath(Exception):
    """A path such as "C:\\temp\\new" is valid TOML, with a tab and a line break in it."""


def _read_file(path: Path) -> dict[str, Any]:
    text = read_text_file(path)
    try:
        folder = path.absolute().parent
        values: dict[str, Any] = _resolve_paths(tomllib.loads(text), Settings, folder)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        raise UsageError(f"{path} is not valid TOML: {error}.{_hint(line, str(error))}") from None
    except _EscapedPath as error:
        start = '"' + re.split(r"[\\\x00-\x1f]", str(error))[0] + "\\"
        line = next((line for line in text.splitlines() if start in line), "")
        raise UsageError(f"{path}: a path holds a control character.{_hint(line)}") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.") from None
    return values


def _hint(line: str, error: str = "") -> str:
    if re.search("[“”‘’]", line):
        return ' Use straight quotes ("), not curly ones.'
    if found := re.search(r'"([^"\\]*\\[^"]*)"', line):
        example = r"C:\lab" if re.search("key|password|token", line.split("=")[0]) else found[1]
        return f" In double quotes a backslash starts an escape. Use single quotes: '{example}'"
    if "Invalid value" in error:
        return " Text needs quotes, and true and false are lower-case."
    return ""


def _read_environment() -> dict[str, Any]:
    try:
        values = EnvSettingsSource(_Environment)()
    except SettingsError as error:
        raise UsageError(f"A {ENV_PREFIX} variable is not valid: {error}.") from None
    # The library passes over unknown sections, and a typo should not pass.
    for name in os.environ:
        section, nested, _ = name.removeprefix(ENV_PREFIX).lower().partition("__")
        if name.startswith(ENV_PREFIX) and nested and section not in Settings.model_fields:
            values[section] = {}
    return values


def _merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(key)
        both_tables = isinstance(value, Mapping) and isinstance(below, Mapping)
        merged[key] = _merge(merged[key], value) if both_tables else value
    return merged


def _unwrap(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    """A type without `| None`, and its annotations."""
    if get_origin(kind) in (Union, UnionType):
        return _unwrap(get_args(kind)[0])
    if get_origin(kind) is Annotated:
        inner, *marks = get_args(kind)
        return _unwrap(inner)[0], tuple(marks)
    return kind, ()


def _keys_of(kind: Any) -> dict[str, Any]:
    kind, _ = _unwrap(kind)
    if isinstance(kind, type) and issubclass(kind, Section):
        return {key: field.rebuild_annotation() for key, field in kind.model_fields.items()}
    return {}


def _type_at(kind: Any, key: str | int) -> Any:
    kind, _ = _unwrap(kind)
    if get_origin(kind) in (dict, tuple):
        return get_args(kind)[get_origin(kind) is dict]
    return _keys_of(kind).get(str(key))


def _resolve_paths(value: Any, kind: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {
            key: _resolve_paths(item, _type_at(kind, key), folder) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_resolve_paths(item, _type_at(kind, 0), folder) for item in value]
    for mark in _unwrap(kind)[1]:
        if isinstance(mark, FromFolder) and isinstance(value, str) and mark.is_path(value, folder):
            if re.search(r"[\x00-\x1f]", value):
                raise _EscapedPath(value)
            return str(folder / os.path.expanduser(value))
    return value


def _explain(problem: ErrorDetails, layers: Mapping[str, Mapping[str, Any]]) -> str:
    """Never quotes the value, which could be a key."""
    location = tuple(step for step in problem["loc"] if step != "[key]")
    source = max(reversed(list(layers)), key=lambda name: _depth_in(layers[name], location))
    key = ".".join(map(str, location))
    if source == "the environment":
        source = ENV_PREFIX + "__".join(map(str, location)).upper()
    if problem["type"] == "extra_forbidden":
        return f"{source}: unknown setting {key}. Did you mean {_nearest_key(location)}?"
    wording = {
        "tuple_type": "should be a list, in square brackets",
        "model_type": f"should be a section, written [{key}]",
    }
    message = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{source}: {key}: {wording.get(problem['type'], message).rstrip('.')}."


def _depth_in(values: Any, location: Location) -> int:
    if location and isinstance(values, Mapping) and location[0] in values:
        return 1 + _depth_in(values[location[0]], location[1:])
    return 0


def _nearest_key(location: Location) -> str:
    """A similar key of the same section, or else the same key in the section where it belongs."""
    *path, wrong = map(str, location)
    kind: Any = Settings
    for step in path:
        kind = _type_at(kind, step)
    siblings = list(_keys_of(kind))
    if not difflib.get_close_matches(wrong.lower(), siblings, cutoff=0.75):
        for section, section_kind in _keys_of(Settings).items():
            if wrong in _keys_of(section_kind):
                return f"{section}.{wrong}"
    return ".".join([*path, *difflib.get_close_matches(wrong.lower(), siblings, n=1, cutoff=0)])
