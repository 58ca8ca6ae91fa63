"""CSV that Excel, R and pandas all read, and in which text stays text."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from robot_controller.records.folder import replacing

Cell = str | int | float | bool | None

_FORMULA = r"""[ "]*[=+\-@＝＋－＠]|'"""
_RISKY_START = re.compile(rf"[\t\r\n]|{_FORMULA}")
# Excel in much of Europe splits at semicolons and ignores our quotes, so cells can start here too.
_RISKY_WITHIN = re.compile(rf"[;\t\r\n](?={_FORMULA})")


def inert(text: str) -> str:
    """Put an apostrophe wherever a formula could start, and before any that is there already."""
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

    def shown(value: Cell) -> Cell:
        if isinstance(value, str):
            return inert(value)
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        return str(value).replace(".", ",") if semicolons and isinstance(value, float) else value

    count = 0
    # Without a byte-order mark, Excel does not take it for UTF-8.
    with replacing(path, encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=";" if semicolons else ",")
        writer.writerow(columns)
        for row in rows:
            writer.writerow([shown(row[column]) for column in columns])
            count += 1
    return count
