"""Puts a simple LaTeX formula into words."""

import tomllib
from functools import cache
from importlib.resources import files

import regex

_GROUP = r"(?:\{((?:[^{}]|(?&group))*)\}|(\\[a-zA-Z]+|\w))"
_DEFINITIONS = r"(?(DEFINE)(?P<group>\{(?:[^{}]|(?&group))*\}))"
_FRACTION = regex.compile(rf"\\[dt]?frac *{_GROUP} *{_GROUP}{_DEFINITIONS}")
_POWER = regex.compile(r"\^ *(?:\{([^{}]*)\}|(-?\d+|\\[a-zA-Z]+|\w))")
_ROOT = regex.compile(rf"\\sqrt *(?:\[([^\]]*)\])?\{{((?:[^{{}}]|(?&group))*)\}}{_DEFINITIONS}")
_PROSE = regex.compile(r"\\(?:text\w*|mathrm|mbox|operatorname) *\{([^{}]*)\}")
_LAYOUT = regex.compile(
    r"\\(?:begin|end)\{\w+\*?\}|\\(?:left|right|[bB]igg?[lr]?|q?quad|boxed|displaystyle|math\w+)\b"
    r"|\\[,;:! \\]|(?<!\\)&"
)
_SIGN = regex.compile(r"\\[a-zA-Z]+|(?<!\p{L}{2})-|[+*/=<>]")
_SYNONYMS = {
    **dict.fromkeys([r"\times", r"\cdot"], "*"),
    r"\div": "/",
    r"\leq": r"\le",
    r"\geq": r"\ge",
    r"\neq": r"\ne",
    r"\lt": "<",
    r"\gt": ">",
}
COMMANDS = "[dt]?frac|sqrt|times|cdot|div|pm|approx|[lg]eq?|neq?|pi|boxed|text[a-z]*|mathrm"
"""A pattern for the commands that models also write outside a formula's delimiters."""


def in_words(formula: str, language: str) -> str:
    """A language that has no words here gets signs, which its voice can read."""
    words = _words().get(language, _words()["other"])

    def fraction(found: regex.Match[str]) -> str:
        above, below = (_grouped(found[at] or found[at + 1] or "") for at in (1, 3))
        mixed = " + " if found.string[: found.start()].rstrip()[-1:].isdigit() else " "
        return f"{mixed}{above} \\over {below} "

    def power(found: regex.Match[str]) -> str:
        exponent = (found[1] or found[2] or "").strip()
        if exponent == r"\circ":
            return "°"
        return f" {words.get(f'^{exponent}') or words['^'] + ' ' + _grouped(exponent)} "

    def root(found: regex.Match[str]) -> str:
        base = _grouped(found[2])
        return rf" {base} {words['^']} (1 \over {found[1]}) " if found[1] else rf"\sqrt {base} "

    def sign(found: regex.Match[str]) -> str:
        name = _SYNONYMS.get(found[0], found[0])
        return " " + words.get(name, name.lstrip("\\")) + " "

    text = _POWER.sub(power, _LAYOUT.sub(" ", _PROSE.sub(r" \1 ", formula.replace("{,}", ","))))
    text = _ROOT.sub(root, text)
    while _FRACTION.search(text):
        text = _FRACTION.sub(fraction, text)
    text = " ".join(regex.sub(r"[{}_\\]", " ", _SIGN.sub(sign, text)).split())
    return regex.sub(r"(?<=[(°]) (?=\S\b)|(?<=\() | (?=\))", "", text)


def _grouped(term: str) -> str:
    return f"({term})" if regex.search(r"\S *(?:[-+]|\\[dt]?frac)", term) else term


@cache
def _words() -> dict[str, dict[str, str]]:
    return tomllib.loads((files(__package__) / "formulas.toml").read_text("utf-8"))
