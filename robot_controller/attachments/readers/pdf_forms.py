"""Reads a PDF form's fields, and finds the label that each belongs to."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

from pypdfium2 import raw

from robot_controller.attachments.readers.pdf_figures import Box

_TICKED, _UNTICKED = "☒", "☐"
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_TEXTS = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_NEAR = 15
"""In points: about a line, or the gap between a tick box and its label."""


class Field(NamedTuple):
    box: Box
    name: str
    value: str


class Word(NamedTuple):
    start: int
    end: int
    box: Box


def take_fields(page: Any) -> list[Field]:
    """Takes the fields off the page, where flattening would put their text after all the rest."""
    fields = []
    for number in reversed(range(raw.FPDFPage_GetAnnotCount(page) if page.formenv else 0)):
        widget = raw.FPDFPage_GetAnnot(page, number)
        field = _field(page.formenv, widget)
        raw.FPDFPage_CloseAnnot(widget)
        if field:
            fields.append(field)
            raw.FPDFPage_RemoveAnnot(page, number)
    return fields[::-1]


def placed(
    field: Field, fields: Sequence[Field], words: Sequence[Word], text: str
) -> tuple[int, str]:
    """Where in the page's text a field's value belongs, and what to put there."""
    box = field.box

    def beside(other: Box) -> bool:
        return other.bottom < box.top and other.top > box.bottom

    row = [word for word in words if box.bottom <= (word.box.bottom + word.box.top) / 2 <= box.top]
    if field.value in (_TICKED, _UNTICKED):
        following = [word for word in row if -2 < word.box.left - box.right < _NEAR]
        if following:
            return min(following, key=lambda word: word.box.left).start, f"{field.value} "

    # What lies beyond another field is that field's label.
    limit = max(
        (each.box.left for each in fields if beside(each.box) and each.box.left < box.left),
        default=-float("inf"),
    )
    before = [word for word in row if limit < word.box.left < box.left]
    left = max(before, key=lambda word: word.box.right, default=None)
    over = [
        word
        for word in words
        if -2 < word.box.bottom - box.top < _NEAR and box.left - _NEAR < word.box.left < box.right
    ]
    heads_it = any(abs(word.box.left - box.left) < _NEAR / 3 for word in over)
    if left and (text[left.end - 1] in ":?" or box.left - left.box.right < _NEAR or not heads_it):
        return left.end, f" {field.value}"
    if over:
        return max(word.end for word in over), f" {field.value}"
    return len(text), f"\n{field.name}: {field.value}"


def _field(form: Any, widget: Any) -> Field | None:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind not in _BOXES + _TEXTS or raw.FPDFAnnot_GetFlags(widget) & _UNSEEN:
        return None

    def string(read: Any) -> str:
        buffer = ctypes.create_string_buffer(read(form, widget, None, 0))
        read(form, widget, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), len(buffer))
        return " ".join(buffer.raw[:-2].decode("utf-16-le", errors="replace").split())

    if kind in _BOXES:
        value = _TICKED if raw.FPDFAnnot_IsChecked(form, widget) else _UNTICKED
    elif raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        value = ""
    else:
        # A choice's value may be a code; its label is what the page shows.
        chosen = [
            string(lambda *call, n=n: raw.FPDFAnnot_GetOptionLabel(*call[:2], n, *call[2:]))
            for n in range(raw.FPDFAnnot_GetOptionCount(form, widget))
            if raw.FPDFAnnot_IsOptionSelected(form, widget, n)
        ]
        value = ", ".join(chosen) or string(raw.FPDFAnnot_GetFormFieldValue)
    name = string(raw.FPDFAnnot_GetFormFieldAlternateName) or string(raw.FPDFAnnot_GetFormFieldName)
    corners = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(widget, corners)
    (left, right), (bottom, top) = (
        sorted((corners.left, corners.right)),
        sorted((corners.bottom, corners.top)),
    )
    return Field(Box(left, bottom, right, top), name, value)
