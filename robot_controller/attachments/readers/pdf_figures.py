"""Finds the figures on a PDF page, whether they are photos or drawn with lines."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

# Lengths are in points.
_GAP = 14
_RULE_WIDTH = 3
_SHORTEST_SIDE = 18
_SMALLEST_AREA = 36 * 36
_MOST_CLUSTERS = 60
_MOST_FIGURES = 4
_BACKGROUND_SHARE = 0.8
_RECTANGLE_SEGMENTS = (4, 5)


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def area(self) -> float:
        return max(0, self.width) * max(0, self.height)

    def grown(self, by: float) -> "Box":
        return Box(self.left - by, self.bottom - by, self.right + by, self.top + by)

    def __or__(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def __and__(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


@dataclass
class Figure:
    box: Box
    has_photo: bool
    has_drawing: bool


def find_figures(page: Any, text: Any) -> list[Figure]:
    """Groups marks that lie close together. Rules, and boxes around text, make no figure."""
    paper = Box(*page.get_bbox())
    clusters: list[Figure] = []
    for mark, whole_box in _marks(page):
        box = whole_box & paper
        is_photo = mark.type == raw.FPDF_PAGEOBJ_IMAGE
        is_plain = mark.type == raw.FPDF_PAGEOBJ_SHADING or _is_rectangle(mark)
        is_background = is_plain and box.area > _BACKGROUND_SHARE * paper.area
        if min(box.width, box.height) < 0 or is_background:
            continue
        is_drawing = (
            not is_photo
            and min(box.width, box.height) > _RULE_WIDTH
            and not (is_plain and text.get_text_bounded(*box).strip())
        )
        clusters = _with(Figure(box, is_photo, is_drawing), clusters)
        if len(clusters) > _MOST_CLUSTERS:
            clusters = [_merged(clusters)]
    figures = [
        cluster
        for cluster in clusters
        if (cluster.has_photo or cluster.has_drawing)
        and min(cluster.box.width, cluster.box.height) >= _SHORTEST_SIDE
        and cluster.box.area >= _SMALLEST_AREA
    ]
    return figures if len(figures) <= _MOST_FIGURES else [_merged(figures)]


def _marks(page: Any) -> Iterator[tuple[Any, Box]]:
    """Everything but text, with its place on the page."""
    matrices = [pdfium.PdfMatrix()]
    for mark in page.get_objects():
        if mark.type == raw.FPDF_PAGEOBJ_FORM:
            matrices[mark.level + 1 :] = [mark.get_matrix().multiply(matrices[mark.level])]
        elif mark.type != raw.FPDF_PAGEOBJ_TEXT:
            yield mark, Box(*matrices[mark.level].on_rect(*mark.get_bounds()))


def _is_rectangle(mark: Any) -> bool:
    if raw.FPDFPath_CountSegments(mark) not in _RECTANGLE_SEGMENTS:
        return False
    x, y = ctypes.c_float(), ctypes.c_float()
    corners = set()
    for number in range(raw.FPDFPath_CountSegments(mark)):
        raw.FPDFPathSegment_GetPoint(raw.FPDFPath_GetPathSegment(mark, number), x, y)
        corners.add((round(x.value), round(y.value)))
    return all(len(set(axis)) <= 2 for axis in zip(*corners, strict=True))


def _with(new: Figure, clusters: list[Figure]) -> list[Figure]:
    while near := [other for other in clusters if (new.box.grown(_GAP) & other.box).area]:
        clusters = [other for other in clusters if other not in near]
        new = _merged([new, *near])
    return [*clusters, new]


def _merged(figures: list[Figure]) -> Figure:
    box = figures[0].box
    for figure in figures[1:]:
        box |= figure.box
    return Figure(
        box,
        any(figure.has_photo for figure in figures),
        any(figure.has_drawing for figure in figures),
    )
