"""Makes pages for files that have none."""

import re
from collections.abc import Iterable, Iterator

from robot_controller.content import Part, estimate_tokens

PAGE_BREAK = "\f"
_PAGE_TOKENS = 900
_PICTURE_TOKENS = 300

# A line; of a very long one, some words; failing that, some letters.
_PIECE = re.compile(r"\f|[^\n\f]{0,400}\n+|[^\n\f]{200,400} |[^\n\f]{1,400}")


def paginate(parts: Iterable[Part], page_tokens: float = _PAGE_TOKENS) -> Iterator[list[Part]]:
    """Starts a page at each `PAGE_BREAK`, and between lines once one is full. None is blank."""
    page: list[Part] = []
    tokens, blank = 0, True
    for piece in _pieces(parts):
        if not blank and (piece == PAGE_BREAK or tokens >= page_tokens):
            yield page
            page, tokens, blank = [], 0, True
        page.append(piece)
        if not (isinstance(piece, str) and piece.isspace()):
            tokens += min(estimate_tokens([piece]), _PICTURE_TOKENS)
            blank = False
    if not blank:
        yield page


def _pieces(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        if isinstance(part, str):
            yield from (match[0] for match in _PIECE.finditer(part))
        else:
            yield part
