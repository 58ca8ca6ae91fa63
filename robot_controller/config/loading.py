"""Reads the settings from flags, the environment and a file."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from robot_controller.config.base import ENV_PREFIX, FromFolder, Section, read_text_file
from robot_controller.config.mistakes import explain, toml_hint
from robot_controller.config.schema import keys_of, type_at, unwrap
from robot_controller.config.settings import Settings
from robot_controller.errors import UsageError

S = TypeVar("S", bound=Section)

_ONE_OR_THE_OTHER = (
    {"api_key", "api_key_file"},
    {"key", "key_file"},
    {"password", "password_file"},
    {"text", "file"},
)
"""Two ways to give one thing: a layer that uses either overrides both."""


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_nested_delimiter="__", env_ignore_empty=True
    )


def load_settings(file: Path | str | None = None, **overrides: Mapping[str, Any]) -> Settings:
    """Overrides such as `robot={"host": "furhat"}` beat the environment, which beats the file.

    Raises `UsageError`, naming where each bad value came from.
    """
    in_file = _read_file(Path(file)) if file else {}
    layers: dict[str, Mapping[str, Any]] = {
        str(file): in_file,
        "the environment": _spelled_as(_read_environment(), in_file),
        "the command line": overrides,
    }
    merged: dict[str, Any] = {}
    for layer in layers.values():
        merged = _merge(merged, layer)
    try:
        settings = Settings.model_validate(merged)
    except ValidationError as error:
        problems = (explain(problem, layers) for problem in error.errors()[:10])
        raise UsageError("\n".join(dict.fromkeys(problems))) from None
    if file and "dir" not in settings.records.model_fields_set and Path(file).is_file():
        beside = Path(file).absolute().parent / settings.records.dir
        return _with_default(settings, "records", _with_default(settings.records, "dir", beside))
    return settings


def _with_default(section: S, key: str, value: object) -> S:
    """A copy with that value, which does not count as one that the user set."""
    copy = section.model_copy(update={key: value})
    copy.model_fields_set.intersection_update(section.model_fields_set)
    return copy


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
        raise UsageError(
            f"{path} is not valid TOML: {error}.{toml_hint(line, str(error))}"
        ) from None
    except _EscapedPath as error:
        start = '"' + re.split(r"[\\\x00-\x1f]", str(error))[0] + "\\"
        line = next((line for line in text.splitlines() if start in line), "")
        raise UsageError(f"{path}: a path holds a control character.{toml_hint(line)}") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path} is nested too deeply, or holds a huge number.") from None
    return values


def _read_environment() -> dict[str, Any]:
    try:
        values: dict[str, Any] = _resolve_paths(EnvSettingsSource(_Environment)(), Settings, Path())
    except SettingsError as error:
        section = ENV_PREFIX + str(error).split('"')[1].upper()
        raise UsageError(
            f"A {section} variable is not valid. Name one key, as in {section}__KEY, "
            'and write a list as JSON: ["a", "b"].'
        ) from None
    except _EscapedPath:
        raise UsageError(f"A path in a {ENV_PREFIX} variable holds a control character.") from None
    # The library passes over names that it does not know, and a typo should not pass.
    keys = {
        f"{section}_{key}": f"{section}__{key}"
        for section, kind in keys_of(Settings).items()
        for key in keys_of(kind)
    }
    for name in filter(lambda name: name.startswith(ENV_PREFIX), os.environ):
        section, nested, _ = name.removeprefix(ENV_PREFIX).lower().partition("__")
        if nested and section not in Settings.model_fields:
            values[section] = {}
        elif section in keys:
            raise UsageError(f"{name} needs two underscores: {ENV_PREFIX}{keys[section].upper()}.")
    return values


def _spelled_as(values: Any, known: Any) -> Any:
    """Variables' names arrive in lower case, and the file may have a condition `Blind`."""
    if not (isinstance(values, dict) and isinstance(known, dict)):
        return values
    spellings = {key.lower(): key for key in known if key.lower() not in known}
    respelled = {spellings.get(key, key): value for key, value in values.items()}
    return {key: _spelled_as(value, known.get(key)) for key, value in respelled.items()}


def _merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    replaced = {key for pair in _ONE_OR_THE_OTHER if pair & top.keys() for key in pair}
    merged = {key: value for key, value in base.items() if key not in replaced}
    for key, value in top.items():
        below = base.get(key)
        if isinstance(value, Mapping) and isinstance(below, Mapping):
            value = _merge(below, value)
        merged[key] = value
    return merged


def _resolve_paths(value: Any, kind: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {
            key: _resolve_paths(item, type_at(kind, key), folder) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_resolve_paths(item, type_at(kind, 0), folder) for item in value]
    for mark in unwrap(kind)[1]:
        if isinstance(mark, FromFolder) and isinstance(value, str):
            if re.search(r"[\x00-\x1f]", value):
                raise _EscapedPath(value)
            if mark.is_path(value, folder):
                return str(folder / os.path.expanduser(value))
    return value
