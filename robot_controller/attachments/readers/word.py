"""Word documents."""

import copy
import math
from collections.abc import Iterator
from typing import Any

from robot_controller.attachments.base import Reader
from robot_controller.attachments.readers import office
from robot_controller.attachments.readers.numbering import WORD, WordNumbering
from robot_controller.attachments.readers.pagination import paginate
from robot_controller.content import Part


def _read(data: bytes) -> Iterator[list[Part]]:
    from docx.package import Package

    main = Package.open(office.checked_archive(data)).main_document_part
    body = office.xml_of(main)
    numbering, styles = (
        next(map(office.xml_of, _parts(main, kind)), None) for kind in ("numbering", "styles")
    )
    WordNumbering(numbering, styles).label(body)
    if styles is not None:
        _apply_styles(body, styles)

    def parts() -> Iterator[Part]:
        yield from _margins(main, "header")
        yield from office.content_of(body, main)
        yield from _margins(main, "footnotes", "endnotes", "footer")

    # Word notes where its pages broke, so that "page 12" is the page that the author saw.
    laid_out = body.find(".//{*}lastRenderedPageBreak") is not None
    return paginate(parts(), math.inf) if laid_out else paginate(parts())


def _apply_styles(body: Any, styles: Any) -> None:
    """Copies onto each run whether its style, or its paragraph's, raises, lowers or hides it."""
    effects = {
        style.get(f"{WORD}styleId"): [
            effect
            for name in ("vertAlign", "vanish")
            for effect in style.iterfind(f"{WORD}rPr/{WORD}{name}")
        ]
        for style in styles.iterfind(f"{WORD}style")
    }
    # The first setting counts: the run's own, then its style's, then its paragraph's.
    for use in list(body.iter(f"{WORD}rStyle", f"{WORD}pStyle"))[::-1]:
        owner = use.getparent().getparent()
        for effect in effects.get(use.get(f"{WORD}val"), ()):
            for run in owner.iter(f"{WORD}r"):
                run.get_or_add_rPr().append(copy.copy(effect))


def _margins(main: Any, *kinds: str) -> Iterator[Part]:
    for part in _parts(main, *kinds):
        yield from office.content_of(office.xml_of(part), part)


def _parts(main: Any, *kinds: str) -> Iterator[Any]:
    for link in main.rels.values():
        if link.reltype.rpartition("/")[2] in kinds:
            yield link.target_part


READER = Reader(lambda data: office.has_folder(data, "word/"), _read)
