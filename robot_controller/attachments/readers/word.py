"""Word documents."""

import math
from collections.abc import Iterator
from typing import Any

from robot_controller.attachments.base import Reader
from robot_controller.attachments.readers import office
from robot_controller.attachments.readers.pagination import paginate
from robot_controller.content import Part


def _read(data: bytes) -> Iterator[list[Part]]:
    from docx.package import Package

    main = Package.open(office.checked_archive(data)).main_document_part
    body = office.xml_of(main)

    def parts() -> Iterator[Part]:
        yield from _margins(main, "header")
        yield from office.content_of(body, main)
        yield from _margins(main, "footnotes", "endnotes", "footer")

    # Word notes where its pages broke, so that "page 12" is the page that the author saw.
    laid_out = body.find(".//{*}lastRenderedPageBreak") is not None
    return paginate(parts(), math.inf) if laid_out else paginate(parts())


def _margins(main: Any, *kinds: str) -> Iterator[Part]:
    for link in main.rels.values():
        if link.reltype.rpartition("/")[2] in kinds:
            yield from office.content_of(office.xml_of(link.target_part), link.target_part)


READER = Reader(lambda data: office.has_folder(data, "word/"), _read)
