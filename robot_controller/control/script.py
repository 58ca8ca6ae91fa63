"""Reads a visitor's turns from a file."""

import json
import re
from pathlib import Path

from robot_controller.commands import MAX_TEXT
from robot_controller.config.base import read_text_file
from robot_controller.errors import UsageError

_FORMATS = 'Write a JSON array of strings, such as ["Hello", "Who are you?"], or a line per turn.'


def read_script(path: Path) -> list[str]:
    text = read_text_file(path)
    looks_like_json = re.match(r'\s*(\{|\[\s*(["\'“\[\]{]|$|[\d.]+\s*[,\]]\s*(\d|$)))', text)
    if looks_like_json or path.suffix.lower() == ".json":
        try:
            turns = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} is not valid JSON: {error}. {_FORMATS}") from None
        if not isinstance(turns, list) or not all(isinstance(turn, str) for turn in turns):
            raise UsageError(f"{path} holds something other than strings in an array. {_FORMATS}")
    else:
        turns = text.split("\n")
    for number, turn in enumerate(turns, 1):
        if len(turn) > MAX_TEXT:
            raise UsageError(f"{path}: turn {number} is longer than {MAX_TEXT} characters.")
    if not (turns := [turn.strip() for turn in turns if turn.strip()]):
        raise UsageError(f"{path} has no turns. {_FORMATS}")
    return turns
