"""CSV that Excel, R and pandas all read, and in which text stays text."""

import csv
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from robot_controller.atomic import replacing

Cell = str | int | float | bool | None

_FORMULA = r"""[ "]*[=+\-@＝＋－＠]|'"""
_RISKY_START = re.compile(rf"[\t\r\n]|{_FORMULA}")
# Excel in much of Europe splits at semicolons and ignores our quotes, so cells can start here too.
_RISKY_WITHIN = re.compile(rf"[;\t\r\n](?={_FORMULA})")


def inert(text: str) -> str:
    """Put an apostrophe wherever a formula could start, and before any that is there already."""
    if ";" in text or not text.isprintable():
        text = _RISKY_WITHIN.sub(r"\g<0>'", text.replace("\0", "\ufffd"))
    return f"'{text}" if _RISKY_START.match(text) else text


def write_csv(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Mapping[str, Cell]],
    *,
    semicolons: bool = False,
) -> int:
    """Returns the number of rows. With `semicolons`, decimals have commas."""

    forms: dict[type, Callable[[Any], str]] = {
        str: lru_cache(100)(inert),  # Most cells repeat the row above.
        bool: {True: "TRUE", False: "FALSE"}.__getitem__,
    }
    if semicolons:
        forms[float] = lambda number: str(number).replace(".", ",")
    count = 0
    with replacing(path) as file:
        file.write("\N{BYTE ORDER MARK}")  # Or Excel does not take it for UTF-8.
        writer = csv.writer(file, delimiter=";" if semicolons else ",")
        writer.writerow(columns)
        for cells in map(operator.itemgetter(*columns), rows):
            writer.writerow([forms[type(c)](c) if type(c) in forms else c for c in cells])
            count += 1
    return count
