"""What Word and PowerPoint share: a zip of XML, with the same markup for tables and figures."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from robot_controller.attachments import limits
from robot_controller.attachments.base import Unreadable
from robot_controller.attachments.pictures import FIGURE_PATCHES, to_picture
from robot_controller.attachments.readers.equations import MATHS, equation, lowered, raised
from robot_controller.attachments.readers.image import open_image
from robot_controller.attachments.readers.numbering import LABEL, WORD
from robot_controller.attachments.readers.pagination import PAGE_BREAK
from robot_controller.content import Part

_MOST_MEMBERS = 20_000
_RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_UNSEEN = {"Fallback", "del", "moveFrom", "tabs", "tabLst", "rPr", "extLst"}
_SHAPE_PROPERTIES = {
    **dict.fromkeys(["sp", "pic", "grpSp", "graphicFrame"], "*/{*}cNvPr"),
    **dict.fromkeys(["inline", "anchor"], "{*}docPr"),
}
_MARKS = {"tab": "\t", "cr": "\n", "noBreakHyphen": "-"}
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
        if name in _UNSEEN or is_hidden(child):
            continue
        if name == "t":
            yield _as_set(child.text or "", element)
        elif child.tag.startswith(MATHS):
            yield equation(child)
        elif name == "p":
            yield from _paragraph(child, part)
        elif name in _MARKS:
            yield _MARKS[name]
        elif name in _PAGE_BREAKS and _is_on(child):
            yield PAGE_BREAK
        elif name == "br":
            yield PAGE_BREAK if child.get(f"{WORD}type") == "page" else "\n"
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


def _is_on(switch: Any) -> bool:
    return switch is not None and switch.get(f"{WORD}val") not in ("0", "false", "off")


def is_hidden(element: Any) -> bool:
    """Word's hidden text, or a shape that is hidden in the selection pane."""
    if path := _SHAPE_PROPERTIES.get(element.tag.rpartition("}")[2]):
        return any(each.get("hidden") in ("1", "true") for each in element.iterfind(path))
    return _is_on(element.find(f"{WORD}rPr/{WORD}vanish"))


def _as_set(text: str, run: Any) -> str:
    """Word names a run's place on the line, and PowerPoint measures it."""
    if (style := run.find("{*}rPr")) is None:
        return text
    named = style.find(f"{WORD}vertAlign")
    place = style.get("baseline", "0") if named is None else named.get(f"{WORD}val", "")
    if place == "subscript" or place.startswith("-"):
        return lowered(text)
    return text if place in ("baseline", "0", "0%") else raised(text)


def _paragraph(paragraph: Any, part: Any) -> Iterator[Part]:
    label = paragraph.get(LABEL, "").strip()
    for piece in content_of(paragraph, part):
        if label and piece != PAGE_BREAK:
            yield f"{label} "
            label = ""
        yield piece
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
