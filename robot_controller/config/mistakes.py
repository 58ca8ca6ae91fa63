"""Says what is wrong with the settings, and how to mend it."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from pydantic_core import ErrorDetails

from robot_controller.config.base import ENV_PREFIX
from robot_controller.config.schema import keys_of, type_at
from robot_controller.config.settings import Settings

Location = tuple[str | int, ...]


def toml_hint(line: str, error: str = "") -> str:
    key, _, value = line.partition("=")
    if re.match(r"[\s\[]*[“”‘’]", value or line) or re.search(r"[“”‘’][\s,\]]*$", line):
        return ' Use straight quotes ("), not curly ones.'
    if found := re.search(r'"([^"\\]*\\[^"]*)"', line):
        is_secret = re.search(r"(key|password|token|base_url)\b|://", line) or "extra_body" in key
        example = r"C:\lab" if is_secret else found[1]
        return f" In double quotes a backslash starts an escape. Use single quotes: '{example}'"
    if re.search(r"[^\S \t]", line):
        return " The line holds an unusual space, as pasted text can. Type it again."
    if re.match(r"\s*\d+,\d", value):
        return " Write a number with a point and no commas, such as 0.7."
    if "Invalid value" in error or ("Expected newline" in error and re.match(r"\s*\d", value)):
        return " Text needs quotes, even if it is digits, and true and false are lower-case."
    if "Invalid statement" in error or "Expected '='" in error:
        return " Each line is a [section], a key = value, or a comment after #."
    return ""


def explain(problem: ErrorDetails, layers: Mapping[str, Mapping[str, Any]]) -> str:
    """Never quotes the value, which could be a key."""
    location = tuple(step for step in problem["loc"] if step != "[key]")
    source = max(reversed(list(layers)), key=lambda name: _depth_in(layers[name], location))
    key = _as_written(location)
    if source == "the environment":
        source = ENV_PREFIX + "__".join(map(str, location)).upper()
    if problem["type"] == "extra_forbidden":
        return f"{source}: unknown setting {key}. Did you mean {_nearest_key(location)}?"
    wording = {
        "string_type": "should be text, in quotes even if it is digits",
        "tuple_type": (
            f"each should be a section in double brackets, [[{key}]]"
            if key.endswith("phases")
            else "should be a list, in square brackets"
        ),
        "missing": "is missing",
        "model_type": f"should be a section, written [{key}]",
    }
    message = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{source}: {key}: {wording.get(problem['type'], message).rstrip('.')}."


def _as_written(location: Location) -> str:
    """Phases and questions are counted from 1, as the console counts them."""
    dotted = ".".join(map(str, location))
    return re.sub(r"\b(phases|questions)\.(\d+)\b", lambda m: f"{m[1]}[#{int(m[2]) + 1}]", dotted)


def _depth_in(values: Any, location: Location) -> int:
    if location and isinstance(values, Mapping) and location[0] in values:
        return 1 + _depth_in(values[location[0]], location[1:])
    return 0


def _nearest_key(location: Location) -> str:
    """A similar key of the same section, or else the same key in the section where it belongs."""
    *path, wrong = map(str, location)
    kind: Any = Settings
    for step in path:
        kind = type_at(kind, step)
    siblings = list(keys_of(kind))
    if not difflib.get_close_matches(wrong.lower(), siblings, cutoff=0.75):
        for start, holder in ((path, kind), ([], Settings)):
            for section, section_kind in keys_of(holder).items():
                if wrong in keys_of(section_kind):
                    return _as_written((*start, section, wrong))
    nearest = difflib.get_close_matches(wrong.lower(), siblings, n=1, cutoff=0)
    return _as_written((*path, *nearest))
