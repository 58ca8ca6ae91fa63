"""Plain text and Markdown."""

import io
import re
from collections.abc import Iterator

from robot_controller.attachments.base import Reader, Unreadable
from robot_controller.attachments.readers.pagination import paginate
from robot_controller.content import Part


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
    return paginate([text])


READER = Reader(_recognises, _read)
