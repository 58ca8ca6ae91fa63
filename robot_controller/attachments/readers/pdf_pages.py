"""Reads the pages of a PDF: text with its figures in place, and scans as pictures."""

import io
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, cast

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from robot_controller.attachments import limits
from robot_controller.attachments.base import Unreadable
from robot_controller.attachments.pictures import FULL_PATCHES, fitted_size, to_picture
from robot_controller.attachments.readers.pdf_figures import Box, Figure, find_figures
from robot_controller.attachments.readers.pdf_forms import Field, Word, placed, take_fields
from robot_controller.content import Part

_THREADS = 3
_LONG_DOCUMENT_PAGES = 100
_FIGURE_PIXELS_PER_POINT = 2
_PAGE_PIXELS_PER_POINT = 4
_LABEL_MARGIN = 30
_LINE = re.compile(r"(?m)^[^\r\n]*\S")
_WORD = re.compile(r"[^\s_]+")

Draft = list[str | Image.Image]


def read_pages(data: bytes) -> Iterator[list[Part]]:
    pdf = _open(data)
    limits.check_pages(len(pdf))
    # Pictures stay in memory for the whole visit.
    quality = 80 if len(pdf) <= _LONG_DOCUMENT_PAGES else 50

    def finish(draft: Draft) -> list[Part]:
        return [
            part if isinstance(part, str) else to_picture(part, quality=quality) for part in draft
        ]

    # PDFium must stay on one thread, but Pillow can work beside it.
    with ThreadPoolExecutor(_THREADS) as pool:
        unfinished: deque[Future[list[Part]]] = deque()
        for number in range(len(pdf)):
            page, fields = _flattened(pdf, number)
            unfinished.append(pool.submit(finish, _draft(page, fields)))
            page.close()
            if len(unfinished) > _THREADS:
                yield unfinished.popleft().result()
        yield from (page.result() for page in unfinished)


def _open(data: bytes) -> Any:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("it is encrypted. Save a copy without a password.") from None
        raise
    pdf.init_forms()
    return pdf


def _flattened(pdf: Any, number: int) -> tuple[Any, list[Field]]:
    """The page, with stamps and drawn comments made part of it, and the fields of its form."""
    page = pdf[number]
    # A page without text is sent as a picture, which should show its fields.
    fields = take_fields(page) if page.formenv and page.get_textpage().count_chars() else []
    if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) != raw.FLATTEN_SUCCESS:
        return page, fields
    page.close()
    return pdf[number], fields


def _draft(page: Any, fields: list[Field]) -> Draft:
    text_page = page.get_textpage()
    text: str = text_page.get_text_range()
    values = _values(page, text_page, text, fields) if fields else []
    if scan := _plain_scan(page):
        return _interleaved(text, [(0, scan), *values])
    if not text.strip():
        is_blank = raw.FPDFPage_CountObjects(page) == 0
        return [] if is_blank else [_render(page, Box(*page.get_bbox()), _PAGE_PIXELS_PER_POINT)]
    figures = find_figures(page, text_page)
    if not figures:
        return _interleaved(text, values)

    lines = [(line.start, line.box) for line in _located(_LINE, page, text_page, text)]
    figures.sort(key=lambda figure: -_as_viewed(page, figure.box).top)
    pictures = [
        (
            _place(_as_viewed(page, figure.box), lines, len(text)),
            _render(page, _with_labels(figure), _FIGURE_PIXELS_PER_POINT),
        )
        for figure in figures
    ]
    return _interleaved(text, [*pictures, *values])


def _values(page: Any, text_page: Any, text: str, fields: list[Field]) -> list[tuple[int, str]]:
    words = list(_located(_WORD, page, text_page, text))
    fields = [field._replace(box=_as_viewed(page, field.box)) for field in fields]
    return [placed(field, fields, words, text) for field in fields if field.value]


def _interleaved(text: str, insertions: Iterable[tuple[int, str | Image.Image]]) -> Draft:
    draft: Draft = []
    done = 0
    for place, insertion in sorted(insertions, key=lambda pair: pair[0]):
        draft += [text[done:place], insertion]
        done = place
    return [*draft, text[done:]]


def _with_labels(figure: Figure) -> Box:
    """A chart's labels lie just outside its lines."""
    return figure.box.grown(_LABEL_MARGIN) if figure.has_drawing else figure.box


def _plain_scan(page: Any) -> Image.Image | None:
    """The image that is all there is to see of a page. Pillow shrinks it faster than PDFium."""
    image = None
    for mark in page.get_objects(max_depth=1):
        if mark.type == raw.FPDF_PAGEOBJ_IMAGE and image is None:
            image = mark
        elif raw.FPDFTextObj_GetTextRenderMode(mark) != raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return None
    if image is None or page.get_rotation():
        return None
    paper, (width, height) = Box(*page.get_bbox()), image.get_px_size()
    limits.check_pixels(width, height)
    upright = (paper.width, 0, 0, paper.height, paper.left, paper.bottom)
    fills_page = all(abs(a - b) < 2 for a, b in zip(image.get_matrix().get(), upright, strict=True))
    undistorted = math.isclose(width * paper.height, height * paper.width, rel_tol=0.05)
    return _decoded(image) if fills_page and undistorted else None


def _decoded(image: Any) -> Image.Image | None:
    """Only what scanners write: other kinds of image may need a mask or a fill colour."""
    match image.get_filters():
        case ["DCTDecode"]:
            scan = Image.open(io.BytesIO(image.get_data()), formats=["JPEG"])
            # A PDF viewer takes no notice of a JPEG's own orientation.
            scan.getexif().clear()
            return scan if scan.mode in ("L", "RGB") else None
        case ["CCITTFaxDecode" | "JBIG2Decode"] if (
            image.get_metadata().colorspace == raw.FPDF_COLORSPACE_DEVICEGRAY
        ):
            # A copy, so that PDFium's memory is freed on this thread.
            return cast(Image.Image, image.get_bitmap().to_pil().copy())
    return None


def _as_viewed(page: Any, box: Box) -> Box:
    """From the page's own coordinates to those of the rotated, cropped page that people see."""
    paper = Box(*page.get_bbox())
    left, bottom = box.left - paper.left, box.bottom - paper.bottom
    viewed = Box(left, bottom, left + box.width, bottom + box.height)
    width, height = paper.width, paper.height
    for _ in range(page.get_rotation() // 90):
        viewed = Box(viewed.bottom, width - viewed.right, viewed.top, width - viewed.left)
        width, height = height, width
    return viewed


def _located(pattern: re.Pattern[str], page: Any, text_page: Any, text: str) -> Iterator[Word]:
    """Where each match lies in the text, and on the page."""
    done = units = 0
    for found in pattern.finditer(text):
        start = units + _utf16_units(text[done : found.start()])
        done, units = found.end(), start + _utf16_units(found[0])
        ends = [raw.FPDFText_GetCharIndexFromTextIndex(text_page, at) for at in (start, units - 1)]
        if min(ends) >= 0:
            first, last = (Box(*text_page.get_charbox(letter)) for letter in ends)
            yield Word(*found.span(), _as_viewed(page, first | last))


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _place(figure: Box, lines: list[tuple[int, Box]], end: int) -> int:
    """Before the nearest line below the figure's top: in its own column, if there is one."""
    column = [line for line in lines if line[1].left < figure.right and line[1].right > figure.left]
    below = [(-box.top, start) for start, box in column if box.top <= figure.top]
    if below:
        return min(below)[1]
    if column:
        lowest = min(column, key=lambda line: line[1].top)[0]
        return next((start for start, _ in lines if start > lowest), end)
    return next((start for start, box in lines if box.top <= figure.top), end)


def _render(page: Any, box: Box, pixels_per_point: float) -> Image.Image:
    box = _as_viewed(page, box & Box(*page.get_bbox()))
    width, height = page.get_size()
    size = fitted_size(box.width * pixels_per_point, box.height * pixels_per_point, FULL_PATCHES)
    bitmap = page.render(
        # Just under, since PDFium rounds up.
        scale=min((size[0] - 0.5) / box.width, (size[1] - 0.5) / box.height),
        crop=(box.left, box.bottom, max(0, width - box.right), max(0, height - box.top)),
        rev_byteorder=True,
    )
    image: Image.Image = bitmap.to_pil()
    return image
