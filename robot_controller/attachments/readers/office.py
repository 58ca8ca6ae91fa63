"""What Word and PowerPoint share: a zip of XML, with the same markup for tables and figures."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from robot_controller.attachments import limits
from robot_controller.attachments.base import Unreadable
from robot_controller.attachments.pictures import FIGURE_PATCHES, to_picture
from robot_controller.attachments.readers.image import open_image
from robot_controller.attachments.readers.pagination import PAGE_BREAK
from robot_controller.content import Part

_MOST_MEMBERS = 20_000
_RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_UNSEEN = {"Fallback", "del", "moveFrom", "tabs", "tabLst", "rPr", "extLst"}
_MARKS = {"tab": "\t", "cr": "\n", "noBreakHyphen": "-", "numPr": "- "}
_PAGE_BREAKS = {"lastRenderedPageBreak", "pageBreakBefore"}


def has_folder(data: bytes, folder: str) -> bool:
    if not data.startswith(b"PK\x03\x04") or not zipfile.is_zipfile(io.BytesIO(data)):
        return False
    return any(name.startswith(folder) for name in zipfile.ZipFile(io.BytesIO(data)).namelist())


def checked_archive(data: bytes) -> io.BytesIO:
    """Refuses a zip bomb before anything is unpacked."""
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if len(members) > _MOST_MEMBERS:
        raise limits.TooLarge(f"{_MOST_MEMBERS:,} parts")
    if sum(member.file_size for member in members) > limits.MAX_UNPACKED_BYTES:
        raise limits.TooLarge(f"{limits.MAX_UNPACKED_BYTES // limits.MEGABYTE} MB once unpacked")
    return io.BytesIO(data)


def xml_of(part: Any) -> Any:
    """Parsed without resolving entities."""
    from docx.oxml.parser import parse_xml

    return parse_xml(part.blob)


def content_of(element: Any, part: Any) -> Iterator[Part]:
    """The text and pictures within an element of a package's part, in order."""
    for child in element.iterchildren("{*}*"):
        name = child.tag.rpartition("}")[2]
        if name in _UNSEEN or child.find(f"{_WORD}rPr/{_WORD}vanish") is not None:
            continue
        if name == "t":
            yield child.text or ""
        elif name in _MARKS:
            yield _MARKS[name]
        elif name in _PAGE_BREAKS and child.get(f"{_WORD}val") not in ("0", "false"):
            yield PAGE_BREAK
        elif name == "br":
            yield PAGE_BREAK if child.get(f"{_WORD}type") == "page" else "\n"
        elif name == "tr":
            yield from _row(child, part)
        elif name in ("blip", "imagedata"):
            yield _picture(child, part)
        elif name == "chart" and (chart := _related(child, part, "id")):
            yield from _chart(chart)
        elif name == "relIds" and (diagram := _related(child, part, "dm")):
            yield from content_of(xml_of(diagram), diagram)
        else:
            yield from content_of(child, part)
            if name == "p":
                yield "\n"


def _related(element: Any, part: Any, attribute: str) -> Any:
    """The part that an attribute names. Links to outside the file are not followed."""
    link = part.rels.get(element.get(_RELATIONSHIP + attribute))
    return None if link is None or link.is_external else link.target_part


def _row(row: Any, part: Any) -> Iterator[Part]:
    cells = [list(content_of(cell, part)) for cell in row.iterchildren("{*}tc", "{*}sdt")]
    texts = ["".join(piece for piece in cell if isinstance(piece, str)) for cell in cells]
    if any(PAGE_BREAK in text for text in texts):
        yield PAGE_BREAK
    yield " | ".join(" ".join(text.split()) for text in texts) + "\n"
    yield from (piece for cell in cells for piece in cell if not isinstance(piece, str))


def _picture(element: Any, part: Any) -> Part:
    if source := _related(element, part, "embed") or _related(element, part, "id"):
        with suppress(OSError, ValueError, SyntaxError, Unreadable):
            image = open_image(source.blob)
            limits.check_pixels(*image.size)
            # What the author cropped away is still in the file, and not meant to be seen.
            crop = element.getparent().find("{*}srcRect")
            if crop is not None and crop.attrib:
                left, top, right, bottom = (max(0, int(crop.get(side, 0))) / 1e5 for side in "ltrb")
                width, height = image.size
                image = image.crop(
                    (left * width, top * height, (1 - right) * width, (1 - bottom) * height)
                )
            if image.width and image.height:
                return to_picture(image, FIGURE_PATCHES)
    return "[A picture that cannot be shown.]"


def _chart(part: Any) -> Iterator[Part]:
    """A chart is stored as its figures, with no picture."""
    chart = xml_of(part)
    titles = " ".join(text.text or "" for text in chart.iterfind(".//{*}title//{*}t"))
    yield f"\n[Chart] {titles}\n"
    for series in chart.iter("{*}ser"):
        name = " ".join(_points(series, "tx").values())
        labels = _points(series, "cat") or _points(series, "xVal")
        values = _points(series, "val") or _points(series, "yVal")
        pairs = (f"{labels.get(place, place)} = {value}" for place, value in values.items())
        yield f"{name}: {', '.join(pairs)}\n"


def _points(series: Any, role: str) -> dict[str, str]:
    points = series.iterfind(f"{{*}}{role}//{{*}}pt")
    return {point.get("idx"): point.findtext("{*}v", "") for point in points}
