"""Picks the reader for a file's content, and makes a document of what it gives."""

import faulthandler
import os
import pkgutil
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby

from robot_controller.attachments import limits
from robot_controller.attachments.base import Document, Page, Reader, Unreadable
from robot_controller.attachments.pictures import shrunk
from robot_controller.content import Part, Picture, estimate_tokens, pictures_in

_OFFICE_BEFORE_2007 = b"\xd0\xcf\x11\xe0"
_LOGO_TOKENS = 150
# A terminal's colour codes, control characters, and PDFium's mark for a hyphen at a line's end.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0-\x08\x0b-\x1f\x7f-\x9f\ufeff\ufffe]")


def document_or_cause(
    name: str, data: bytes, readers: Mapping[str, str], disabled: Sequence[str]
) -> Document | str:
    """Runs in a worker, whose time and memory it limits."""
    # This works even if the service is gone and a decoder hangs while it holds the GIL.
    faulthandler.dump_traceback_later(limits.READ_SECONDS + 5, exit=True)
    if sys.platform != "win32":
        import resource

        with suppress(OSError, ValueError):
            os.nice(5)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_WORKER_BYTES,) * 2)
    try:
        return read_document(name, data, readers, disabled)
    except Unreadable as error:
        return str(error)


def read_document(
    name: str, data: bytes, readers: Mapping[str, str], disabled: Sequence[str]
) -> Document:
    for kind, place in readers.items():
        try:
            reader: Reader = pkgutil.resolve_name(place)
        except Exception as error:
            if kind in disabled:
                continue
            raise Unreadable(
                f"the {kind} reader cannot be loaded ({type(error).__name__}). "
                "Install it again, or add it to attachments.disabled_readers."
            ) from error
        try:
            if not reader.recognises(data):
                continue
            if kind in disabled:
                raise Unreadable(f"{kind} files are switched off by attachments.disabled_readers.")
            pages = _pages(reader.read(data))
            return Document(name, kind, pages, _small_version(pages))
        except Unreadable:
            raise
        except MemoryError as error:
            raise limits.TooLarge("memory for reading one file") from error
        except Exception as error:
            # Decoders raise all sorts, and their messages may quote the content.
            raise Unreadable(
                f"it is a damaged or truncated {kind} file ({type(error).__name__}). Save it again."
            ) from error
    raise Unreadable(_why_unknown(data, [kind for kind in readers if kind not in disabled]))


def _why_unknown(data: bytes, kinds: Sequence[str]) -> str:
    if data.startswith(_OFFICE_BEFORE_2007):
        if "EncryptedPackage".encode("utf-16-le") in data:
            return "it is encrypted. Save a copy without a password."
        return "it is in an old Office format. Save it as .docx, .pptx or PDF."
    if data.startswith(b"PK\x03\x04") and b"PK\x05\x06" not in data[-66_000:]:
        return "it is truncated. Copy or save it again."
    if data.startswith(b"PK\x03\x04") and b"xl/workbook" in data:
        return "it is an Excel workbook. Save it as CSV UTF-8 or PDF."
    return f"it is binary data of an unknown kind. These can be read: {', '.join(kinds)}."


def _pages(contents: Iterable[Sequence[Part]]) -> tuple[Page, ...]:
    pages: list[list[Part]] = []
    characters = picture_bytes = 0
    for content in contents:
        pages.append(parts := _tidy(content))
        limits.check_pages(len(pages))
        characters += sum(len(part) for part in parts if isinstance(part, str))
        picture_bytes += sum(len(picture.jpeg) for picture in pictures_in(parts))
        if characters > limits.MAX_CHARACTERS:
            raise limits.TooLarge(f"{limits.MAX_CHARACTERS:,} characters")
        if picture_bytes > limits.MAX_PICTURE_BYTES:
            raise limits.TooLarge(f"{limits.MAX_PICTURE_BYTES // limits.MEGABYTE} MB of pictures")
    if not any(pages):
        raise Unreadable("it has no text and no pictures.")
    _drop_repeated_logos(pages)
    return tuple(Page(number, tuple(parts)) for number, parts in enumerate(pages, 1))


def _small_version(pages: Sequence[Page]) -> Picture | None:
    match pages:
        case [Page(parts=[Picture() as picture])]:
            return shrunk(picture)
    return None


def _tidy(parts: Iterable[Part]) -> list[Part]:
    """Joins neighbouring text and accents, and drops control characters and spare white space."""
    tidied: list[Part] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        if not is_text:
            tidied += group
            continue
        lines = (line.rstrip() for line in "".join(map(str, group)).splitlines())
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", "\n".join(lines)))
        if text := re.sub("\n{3,}", "\n\n", text).strip("\n"):
            tidied.append(text)
    return tidied


def _drop_repeated_logos(pages: list[list[Part]]) -> None:
    """Keeps just the first of a small picture that most pages have: it would crowd out others."""
    spread = Counter(picture for page in pages for picture in set(pictures_in(page)))
    for picture, count in spread.items():
        if count > max(2, len(pages) / 2) and estimate_tokens([picture]) <= _LOGO_TOKENS:
            for page in [page for page in pages if picture in page][1:]:
                page[:] = [part for part in page if part != picture]
