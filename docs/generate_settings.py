"""Writes settings.md from the settings' own types, defaults and docstrings."""

import ast
import inspect
import itertools
import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

from robot_controller.config.base import Section
from robot_controller.config.settings import Condition, Settings

PAGE = Path(__file__).with_name("settings.md")
TITLES = {
    "languages": "languages.TAG",
    "tools": "tools.NAME",
    "phases": "[phases]",
    "conditions": "conditions.NAME.SECTION",
    "factors": "factors.FACTOR.LEVEL",
}
INTRODUCTION = """\
# Settings

<!-- Written by `make docs`. Edit the docstrings in robot_controller/config/ instead. -->

A flag beats a variable such as `ROBOT_CONTROLLER_ROBOT__HOST`, which beats the TOML file given by
`--config`, which beats the default. Lists and tables in variables are JSON. Relative paths in a
file start at that file's folder. Write Windows paths in single quotes. Settings, persona, key and
script files are UTF-8, of at most 1 MB. An unknown or ill-typed setting stops the program with exit
code 2. [`config/`](../config) has commented examples.
"""


def docstrings(section):
    body = ast.parse(inspect.getsource(section)).body[0].body
    return {
        key.target.id: " ".join(after.value.value.split())
        for key, after in itertools.pairwise(body)
        if isinstance(key, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def section_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


def table(section):
    meanings = docstrings(section)
    yield from ("", "| Key | Default | Meaning |", "|---|---|---|")
    for key, field in section.model_fields.items():
        given = None if field.is_required() else field.get_default(call_default_factory=True)
        default = to_jsonable_python(given)
        shown = "" if default is None else f"`{json.dumps(default)}`"
        meaning = meanings[key].replace("|", r"\|")
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        if not all(f"`{choice}`" in meaning for choice in choices):
            meaning += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
        yield f"| `{key}` | {shown} | {meaning} |"


def page():
    lines, own = [INTRODUCTION.rstrip()], docstrings(Settings)
    for name, field in Settings.model_fields.items():
        section = section_in(field.annotation)
        lines += [
            "",
            f"## `[{TITLES.get(name, name)}]`",
            "",
            own.get(name) or inspect.getdoc(section),
        ]
        if section is Condition:
            lines += ["", ", ".join(f"`{key}`" for key in section.model_fields)]
        elif name not in own or name in TITLES:
            lines += table(section)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
