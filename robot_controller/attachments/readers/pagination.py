"""Makes pages for files that have none."""

import re
from collections.abc import Iterable, Iterator

from robot_controller.content import Part, estimate_tokens

PAGE_BREAK = "\f"
_PAGE_TOKENS = 900
_PICTURE_TOKENS = 300
_LONGEST_TOP_ROW = 600

# A line; of a very long one, some words; failing that, some letters.
_PIECE = re.compile(r"\f|[^\n\f]{0,400}\n+|[^\n\f]{200,400} |[^\n\f]{1,400}")


def paginate(parts: Iterable[Part], page_tokens: float = _PAGE_TOKENS) -> Iterator[list[Part]]:
    """Starts a page at each `PAGE_BREAK`, and between lines once one is full. None is blank."""
    return _with_top_rows(_cut(parts, page_tokens))


def under(top_row: str, page: list[Part]) -> list[Part]:
    """A page that starts within a table, whose cells would mean nothing without their headings."""
    return [f"[Top row: {top_row.strip()[:_LONGEST_TOP_ROW]}]\n", *page]


def _cut(parts: Iterable[Part], page_tokens: float) -> Iterator[list[Part]]:
    page: list[Part] = []
    tokens, blank = 0, True
    for piece in _pieces(parts):
        if not blank and (piece == PAGE_BREAK or tokens >= page_tokens):
            yield page
            page, tokens, blank = [], 0, True
        if piece != PAGE_BREAK:
            page.append(piece)
        if not (isinstance(piece, str) and piece.isspace()):
            tokens += min(estimate_tokens([piece]), _PICTURE_TOKENS)
            blank = False
    if not blank:
        yield page


def _with_top_rows(pages: Iterable[list[Part]]) -> Iterator[list[Part]]:
    """A table is a run of lines with `|`, in Markdown and as Word's are written."""
    top_row = ""
    for page in pages:
        lines = "".join(part for part in page if isinstance(part, str)).splitlines()
        yield under(top_row, page) if top_row and lines and "|" in lines[0] else page
        for line in lines:
            top_row = (top_row or line) if "|" in line else ""


def _pieces(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        if isinstance(part, str):
            yield from (match[0] for match in _PIECE.finditer(part))
        else:
            yield part
