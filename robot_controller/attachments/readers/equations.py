"""Writes Office's raised text, lowered text and equations on one line, keeping their meaning."""

import re
from typing import Any

_PLAIN = "0123456789+-−=()"
_RAISED = str.maketrans(_PLAIN + "n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ")
_LOWERED = str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_RAISED_FOR_LOOKS = re.compile(r"st|nd|rd|th|[eè]re?|[eè]me|e|[\W_ºª]*")
_ONE_TERM = re.compile(r"[\d.,]*|\w|\([^()]*\)")
MATHS = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"


def raised(text: str) -> str:
    """Text in a sentence, where "1st" and a trade mark mean the same on the line."""
    is_sign = text.strip() in ("+", "-", "−")
    return text if _RAISED_FOR_LOOKS.fullmatch(text.strip()) and not is_sign else _raised(text)


def lowered(text: str) -> str:
    return _shifted(text, _LOWERED, "_")


def equation(element: Any) -> str:
    """An element of Office Math Markup Language, such as `1/2` or `√(x²+1)`."""

    def part(name: str) -> str:
        return "".join(map(equation, element.iterfind(MATHS + name)))

    def option(name: str, default: str) -> str:
        found = element.find(f"*/{MATHS}{name}")
        return default if found is None else found.get(MATHS + "val", "")

    match element.tag.rpartition("}")[2]:
        case "t":
            return element.text or ""
        case "del":
            return ""
        case "f" if option("type", "bar") == "noBar":
            return f"{part('num')} choose {part('den')}"
        case "f":
            # The spaces keep 2½ from becoming 21/2.
            before = " " if element.getprevious() is not None else ""
            after = " " if element.getnext() is not None else ""
            return f"{before}{_term(part('num'))}/{_term(part('den'))}{after}"
        case "sSup" | "sSub" | "sSubSup":
            return part("e") + lowered(part("sub")) + _raised(part("sup"))
        case "sPre":
            return lowered(part("sub")) + _raised(part("sup")) + part("e")
        case "rad":
            return f"{_raised(part('deg'))}√{_term(part('e'))}"
        case "nary":
            return f"{option('chr', '∫')}{lowered(part('sub'))}{_raised(part('sup'))} {part('e')}"
        case "d":
            inner = option("sepChr", "|").join(map(equation, element.iterfind(MATHS + "e")))
            return option("begChr", "(") + inner + option("endChr", ")")
        case "func":
            return f"{part('fName')} {part('e')}"
        case "limLow":
            return part("e") + lowered(part("lim"))
        case "limUpp":
            return part("e") + _raised(part("lim"))
        case "acc":
            return _term(part("e")) + option("chr", "\N{COMBINING CIRCUMFLEX ACCENT}")
        case "bar":
            return _term(part("e")) + "\N{COMBINING OVERLINE}"
        case "m" | "eqArr" | "oMathPara":
            return "; ".join(filter(None, map(equation, element.iterchildren("{*}*"))))
        case "mr":
            return ", ".join(map(equation, element.iterfind(MATHS + "e")))
    return "".join(map(equation, element.iterchildren("{*}*")))


def _raised(text: str) -> str:
    return _shifted(text, _RAISED, "^")


def _shifted(text: str, letters: dict[int, int], mark: str) -> str:
    if all(ord(letter) in letters or letter.isspace() for letter in text):
        return text.translate(letters)
    return mark + _term(text)


def _term(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text.strip()})"
