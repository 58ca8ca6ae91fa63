"""PowerPoint presentations."""

from collections.abc import Iterator
from typing import Any

from robot_controller.attachments import limits
from robot_controller.attachments.base import Reader
from robot_controller.attachments.readers import office
from robot_controller.attachments.readers.numbering import label_slide
from robot_controller.content import Part

# Half an inch, in English Metric Units: shapes whose tops are this close are side by side.
_SAME_ROW = 457_200


def _read(data: bytes) -> Iterator[list[Part]]:
    from pptx.package import Package

    # Unlike `pptx.Presentation`, this also opens slide shows and templates.
    main: Any = Package.open(office.checked_archive(data)).main_document_part
    slides = main.presentation.slides
    limits.check_pages(len(slides))
    for slide in slides:
        # A hidden slide keeps its number, so that the others keep theirs.
        yield [] if slide.element.get("show") in ("0", "false") else list(_slide(slide))


def _slide(slide: Any) -> Iterator[Part]:
    label_slide(slide.element, slide.slide_layout.element)
    for shape in _in_reading_order(slide.shapes, slide.shapes.title):
        yield from office.content_of(shape.element, slide.part)
    # The library lists neither a background nor shapes with equations.
    for path in ("{*}cSld/{*}spTree/{*}AlternateContent", "{*}cSld/{*}bg"):
        for element in slide.element.iterfind(path):
            yield from office.content_of(element, slide.part)
    notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    if notes is not None and notes.text.strip():
        yield "\nSpeaker's notes: "
        label_slide(notes.element, slide.notes_slide.element)
        yield from office.content_of(notes.element, slide.notes_slide.part)


def _in_reading_order(shapes: Any, title: Any = None) -> Iterator[Any]:
    """The title, then row by row from the left. The file has them in order of stacking."""
    rows: list[list[Any]] = []
    shown = [shape for shape in shapes if not office.is_hidden(shape.element)]
    for shape in sorted(shown, key=lambda shape: shape.top or 0):
        if shape == title:
            yield shape
        elif rows and (shape.top or 0) - (rows[-1][0].top or 0) < _SAME_ROW:
            rows[-1].append(shape)
        else:
            rows.append([shape])
    for row in rows:
        for shape in sorted(row, key=lambda shape: shape.left or 0):
            yield from _in_reading_order(shape.shapes) if hasattr(shape, "shapes") else [shape]


READER = Reader(lambda data: office.has_folder(data, "ppt/"), _read)
