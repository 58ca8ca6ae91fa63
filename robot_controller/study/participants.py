"""Reads the participants file, as spreadsheets and people save it."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from robot_controller.commands import MAX_TEXT
from robot_controller.config.base import read_text_file
from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError, UsageError
from robot_controller.study.variables import key_of

_ID, _CONDITION = "participant", "condition"
_DELIMITERS = ",;\t|"
_LONGEST_ID = 200
_NO_PARTICIPANT = re.compile(rf"{_ID}|(grand_)?total:?|```")
"""In place of an id: the header again, a row of sums, or the end of a table that was pasted."""


@dataclass(frozen=True)
class Participant:
    """A row of the file."""

    variables: Mapping[str, str]
    """Without the empty cells."""
    conditions: tuple[str, ...] = ()
    """Those that they may start in, if the row names a condition or some factor's level."""


def read_participants(path: Path, settings: Settings) -> dict[str, Participant]:
    """Raises `UsageError`, naming the line."""
    people: dict[str, Participant] = {}
    for line, row in _rows(path):
        try:
            participant = row.pop(_ID, "")
            if not 0 < len(participant) <= _LONGEST_ID:
                raise ValueError(f"it needs a participant's id, of 1 to {_LONGEST_ID} characters")
            if participant in people:
                raise ValueError("this participant is listed twice. Remove one of the rows")
            conditions = _conditions_in(row, settings)
            people[participant] = Participant(row, conditions)
        except ValueError as error:
            raise UsageError(f"{path}, line {line}: {error}.") from None
    if not people:
        raise UsageError(f"{path} has no participants. Add a row for each under the header.")
    return people


def look_up(people: Mapping[str, Participant], participant: str, path: Path) -> Participant:
    """Raises `CommandError`. Ids are exact, so a near one is suggested and never taken."""
    if participant in people:
        return people[participant]
    loose = {key_of(known).replace("0", ""): known for known in people}
    near = difflib.get_close_matches(key_of(participant).replace("0", ""), loose, 1, cutoff=0.9)
    hint = f"Did you mean {loose[near[0]]!r}?" if near else "Add a row, or check the id."
    raise CommandError(f"{participant!r} is not in {path.name}. {hint}")


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The cells that are not empty, by their column's key, with each row's line number."""
    lines = list(io.StringIO(read_text_file(path)))
    start, delimiter = _find_header(lines, path)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        header = [key_of(_cleaned(cell)) for cell in next(reader)]
        if len(set(filter(None, header))) < len(list(filter(None, header))):
            raise csv.Error("two columns have the same name. Rename one")
        line = start + reader.line_num + 1
        for cells in reader:
            if "".join(lines[line - 1 : start + reader.line_num]).count('"') % 2 and (
                any("\n" in cell for cell in cells)
            ):
                raise csv.Error('a quotation mark (") is never closed. Close it, or remove it')
            row = _row(header, [_cleaned(cell) for cell in cells])
            if row and not _NO_PARTICIPANT.fullmatch(key_of(row.get(_ID, ""))):
                yield line, row
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}, line {line}: {error}.") from None


def _row(header: list[str], cells: list[str]) -> dict[str, str]:
    if any(cells[max(place for place, key in enumerate(header, 1) if key) :]):
        raise csv.Error("it has more cells than the header. Put quotes around a value with commas")
    if any(len(cell) > MAX_TEXT for cell in cells):
        raise csv.Error(f"a value is longer than {MAX_TEXT} characters")
    return {key: cell for key, cell in zip(header, cells, strict=False) if key and cell}


def _find_header(lines: list[str], path: Path) -> tuple[int, str]:
    """The first of the widest rows that have the id's column, so that a title is passed over."""
    found = []
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS if _ID in line.casefold() and len(line) < 100_000 else ():
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            keys = [key for cell in cells if (key := key_of(_cleaned(cell)))]
            if _ID in keys:
                found.append((len(keys), -number, len(cells), delimiter == ",", delimiter))
    if not found:
        raise UsageError(f"{path} has no `{_ID}` column. Put that word above the ids.")
    _, place, *_, delimiter = max(found)
    return -place, delimiter


def _cleaned(cell: str) -> str:
    """`="007"` is how people keep Excel from dropping the zeros."""
    text = " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", cell)).split())
    return re.sub(r'^="([^"]*)"$', r"\1", text)


def _conditions_in(row: dict[str, str], settings: Settings) -> tuple[str, ...]:
    """Takes the columns that belong to the design out of the row."""
    conditions = list(settings.conditions)
    named = False
    if cell := row.pop(_CONDITION, None):
        conditions, named = [_one_of(conditions, cell, "condition")], True
    for factor, levels in settings.factors.items():
        if cell := row.pop(key_of(factor), None):
            level, named = _one_of(list(levels), cell, f"level of {factor}"), True
            conditions = [c for c in conditions if settings.levels_of(c)[factor] == level]
    if named and not conditions:
        raise ValueError("its condition and its levels contradict each other")
    return tuple(conditions) if named else ()


def _one_of(names: list[str], cell: str, kind: str) -> str:
    def loosely(name: str) -> str:
        return key_of(name).replace("_", "")

    matches = [cell] if cell in names else [n for n in names if loosely(n) == loosely(cell)]
    if len(matches) != 1:
        raise ValueError(f"{cell!r} is no {kind}. The settings have: {', '.join(names) or 'none'}")
    return matches[0]
