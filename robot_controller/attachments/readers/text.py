"""Plain text, Markdown and CSV."""

import csv
import io
import re
import statistics
from collections.abc import Iterator

from robot_controller.attachments.base import Reader, Unreadable
from robot_controller.attachments.readers.pagination import paginate, under
from robot_controller.content import Part

_SAMPLE_CHARACTERS = 20_000
_FEWEST_ROWS = 5
_SHARE_OF_EVEN_ROWS = 0.9


def _recognises(data: bytes) -> bool:
    # UTF-16 counts as text, so that its owner is told how to save it.
    is_binary = b"\0" in data or re.search(rb"[\1-\6\x0e-\x19]", data[:4096])
    return not is_binary or data.startswith((b"\xff\xfe", b"\xfe\xff"))


def _read(data: bytes) -> Iterator[list[Part]]:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise Unreadable("it is not UTF-8 text. Save it again as UTF-8.") from None
    if re.match(r"\s*<(?:!doctype html|html)", text, re.IGNORECASE):
        raise Unreadable("it is a web page. Link to the file itself, or print the page to PDF.")
    if text.startswith("{\\rtf"):
        raise Unreadable("it is rich text (RTF). Save it as .docx, PDF or plain text.")
    top_row = _top_row_of_csv(text[:_SAMPLE_CHARACTERS])
    for number, page in enumerate(paginate([text])):
        yield under(top_row, page) if top_row and number else page


def _top_row_of_csv(text: str) -> str:
    """Nothing unless nearly all the rows have the same number of cells."""
    if text.count("|") > text.count("\n"):
        return ""  # a Markdown table, whose commas are its cells' own
    for separator in "\t;,":
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        filled = [row for row in rows if any(row)]
        width = statistics.mode(map(len, filled or [[]]))
        even = [row for row in filled if len(row) == width]
        if width > 1 and len(even) >= max(_FEWEST_ROWS, _SHARE_OF_EVEN_ROWS * len(filled)):
            # A title above the table leaves most of its cells empty.
            top = next((row for row in even if 2 * row.count("") < width), even[0])
            cells = (f'"{cell}"' if separator in cell else cell for cell in top)
            return separator.join(cells).replace("\n", " ")
    return ""


READER = Reader(_recognises, _read)
