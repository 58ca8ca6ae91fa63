"""PDF files."""

import re
from collections.abc import Iterator

from robot_controller.attachments.base import Reader, Unreadable
from robot_controller.content import Part


def _recognises(data: bytes) -> bool:
    # Viewers accept junk before the header, but a text may also mention the header.
    return bool(re.match(rb"\W{0,8}%PDF-", data)) or (
        b"%PDF-" in data[:1024] and b"startxref" in data[-1024:]
    )


def _read(data: bytes) -> Iterator[list[Part]]:
    # PDFium would repair the file, and silently lose its end.
    if data.rfind(b"%%EOF") <= data.rfind(b"endobj"):
        raise Unreadable("it is a truncated PDF. Copy or save it again.")
    from robot_controller.attachments.readers.pdf_pages import read_pages

    return read_pages(data)


READER = Reader(_recognises, _read)
