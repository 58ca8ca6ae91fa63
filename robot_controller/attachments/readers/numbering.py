"""Counts numbered paragraphs, since Office's files hold only the rules for their numbers.

Each paragraph gets what stands before it on the page as its attribute `LABEL`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

LABEL = "label"
WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LEVELS = 9
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class WordNumbering:
    """A Word document's lists and numbered headings."""

    def __init__(self, numbering: Any, styles: Any) -> None:
        self._styles = _by(styles, "style", "styleId")
        self._lists = _by(numbering, "num", "numId")
        self._definitions = _by(numbering, "abstractNum", "abstractNumId")
        self._counts: defaultdict[Any, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[Any, int]] = set()

    def label(self, body: Any) -> None:
        for paragraph in body.iter(WORD + "p"):
            numbered = self._lists.get(self._inherited(paragraph, "numId"))
            if numbered is not None and not _is_unseen(paragraph):
                level = min(int(self._inherited(paragraph, "ilvl") or 0), _LEVELS - 1)
                paragraph.set(LABEL, self._next_label(numbered, level))

    def _inherited(self, paragraph: Any, name: str) -> str | None:
        """A paragraph's own numbering property, or that of its style or the style's ancestors."""
        holder, parent = paragraph, _value(paragraph, "pPr/pStyle")
        for _ in range(len(self._styles) + 1):  # styles may be based on each other in a ring
            if (value := _value(holder, f"pPr/numPr/{name}")) or parent not in self._styles:
                return value
            holder = self._styles[parent]
            parent = _value(holder, "basedOn")
        return None

    def _next_label(self, numbered: Any, level: int) -> str:
        definition = self._definition(numbered)
        overrides = _by(numbered, "lvlOverride", "ilvl")
        rules = _by(definition, "lvl", "ilvl")
        for override in overrides.values():
            rules |= _by(override, "lvl", "ilvl")

        def start(level: int) -> int:
            return int(_value(rules.get(str(level)), "start") or 0)

        def number(placeholder: re.Match[str]) -> str:
            level = int(placeholder[1]) - 1
            style = _value(rules.get(str(level)), "numFmt") or ""
            return _written(counts.get(level, start(level)), style)

        # Lists with one definition count on from each other, unless one restarts.
        counts = self._counts[definition]
        restart = _value(overrides.get(str(level)), "startOverride")
        if restart and (numbered, level) not in self._begun:
            counts[level] = int(restart)
        else:
            counts[level] = counts.get(level, start(level) - 1) + 1
        self._begun.add((numbered, level))
        for deeper in range(level + 1, _LEVELS):
            counts.pop(deeper, None)

        rule = rules.get(str(level))
        if rule is None or _value(rule, "numFmt") == "bullet":
            return "-"
        return re.sub(r"%([1-9])", number, _value(rule, "lvlText") or "")

    def _definition(self, numbered: Any) -> Any:
        definition = self._definitions.get(_value(numbered, "abstractNumId"))
        style = self._styles.get(_value(definition, "numStyleLink"))
        linked = self._lists.get(_value(style, "pPr/numPr/numId"))
        return self._definitions.get(_value(linked, "abstractNumId"), definition)


def label_slide(slide: Any, layout: Any) -> None:
    """PowerPoint counts each run of like paragraphs within one text box."""
    for body in slide.iter("{*}txBody"):
        lists = [body.find("{*}lstStyle"), *_inherited_lists(body.getparent(), layout)]
        runs: dict[int, tuple[tuple[str, str], int]] = {}
        for paragraph in body.iterfind("{*}p"):
            if not "".join(text.text or "" for text in paragraph.iter("{*}t")).strip():
                continue
            own = paragraph.find("{*}pPr")
            level = 0 if own is None else int(own.get("lvl", 0))
            inherited = (each.find(f"{{*}}lvl{level + 1}pPr") for each in lists if each is not None)
            scheme = _scheme([own, *inherited])
            earlier, count = runs.get(level, (None, 0))
            runs = {outer: run for outer, run in runs.items() if outer < level}
            if scheme:
                style, start = scheme
                count = count + 1 if earlier == scheme else int(start)
                runs[level] = (scheme, count)
                shape = "({})" if "ParenBoth" in style else "{})" if "Paren" in style else "{}."
                paragraph.set(LABEL, shape.format(_written(count, style)))


def _inherited_lists(shape: Any, layout: Any) -> Iterator[Any]:
    if (own := shape.find("{*}nvSpPr//{*}ph")) is not None:
        for model in layout.iter("{*}sp"):
            place = model.find("{*}nvSpPr//{*}ph")
            if place is not None and place.get("idx") == own.get("idx"):
                yield model.find("{*}txBody/{*}lstStyle")


def _scheme(properties: list[Any]) -> tuple[str, str] | None:
    """The style and start of the numbers, by the first of the properties to name a bullet."""
    for each in properties:
        kinds = ("{*}buAutoNum", "{*}buNone", "{*}buChar", "{*}buBlip")
        for bullet in () if each is None else each.iterchildren(*kinds):
            return (bullet.get("type"), bullet.get("startAt", "1")) if bullet.get("type") else None
    return None


def _written(number: int, style: str) -> str:
    """`style` is Word's, such as upperRoman, or PowerPoint's, such as romanUcPeriod."""
    text = "" if style == "none" else str(number)
    if 0 < number < 4000 and re.search("Letter|alpha", style):
        repeats, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (repeats + 1)
    elif 0 < number < 4000 and "roman" in style.lower():
        text = ""
        for numeral, value in _ROMAN.items():
            repeats, number = divmod(number, value)
            text += numeral * repeats
    return text.upper() if re.search("upper|Uc", style) else text


def _is_unseen(paragraph: Any) -> bool:
    """Deleted or moved with changes tracked, or a text box's second copy for older programs."""
    marks = paragraph.iterfind(f"{WORD}pPr/{WORD}rPr/*")
    return any(mark.tag in (WORD + "del", WORD + "moveFrom") for mark in marks) or (
        next(paragraph.iterancestors("{*}Fallback"), None) is not None
    )


def _by(parent: Any, name: str, key: str) -> dict[str | None, Any]:
    children = () if parent is None else parent.iterfind(WORD + name)
    return {child.get(WORD + key): child for child in children}


def _value(parent: Any, path: str) -> str | None:
    found = None if parent is None else parent.find(WORD + path.replace("/", "/" + WORD))
    return None if found is None else str(found.get(WORD + "val", ""))
