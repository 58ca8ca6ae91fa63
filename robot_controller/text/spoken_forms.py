"""Splits a transcript into terms, and lists the ways in which each term may have been said."""

import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from importlib.resources import files
from itertools import product
from string import Formatter
from typing import Any

import regex
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

_MOST_DIGITS = 15
_ORDINAL_MARK = "º"
_DIGIT = regex.compile("[0-9]")
_DIGITS = f"[0-9]{{1,{_MOST_DIGITS}}}"
_FIGURE = regex.compile(
    rf"(?P<minus>-)?(?P<whole>{_DIGITS})(?:(?P<mark>[.:])(?P<part>{_DIGITS}))?"
    rf"(?P<suffix>[{_ORDINAL_MARK}s\p{{Sc}}])?"
)
_TERM = regex.compile(
    r"[\p{L}\p{M}]+(?:'[\p{L}\p{M}]+)*-?"
    rf"|(?:(?<!\S)-)?\d+(?:[.:/]\d+)?(?:{_ORDINAL_MARK}|(?<=0)s\b|\p{{Sc}})?"
    r"|°[cf]\b|[\p{Sc}\p{Sm}\p{N}%&@°]"
)


class Readings:
    """One language's readings. Each is written without spaces or hyphens, as "twentyfive"."""

    def __init__(self, code: str) -> None:
        tables = tomllib.loads((files(__package__) / "respellings.toml").read_text("utf-8"))
        self._rules: dict[str, Any] = tables["all"] | tables.get(code, {})
        self._same: defaultdict[str, set[str]] = defaultdict(set)
        for group in tables["all"]["same"] + self._rules["same"]:
            spellings = _joined(group).split("|")
            for spelling in spellings:
                self._same[spelling].update(spellings)
        known = code in RbnfEngine.get_supported_languages()
        self._speller = RbnfEngine.for_language(code) if known else None
        self._figures = self._figures_pattern(thousands="," if code == "en" else r"[.\p{Zs}]")

    def terms(self, text: str) -> list[str]:
        """Words, signs and figures, these in one notation. A hyphen stays on the word before it."""
        text = unicodedata.normalize("NFC", text).casefold().replace("’", "'")
        if _DIGIT.search(text):
            text = self._figures.sub(_in_one_notation, text)
        return _TERM.findall(text)

    def of(self, term: str) -> set[str]:
        readings = set(self._same.get(term, ()))
        for ending, meanings in self._rules["endings"].items():
            if term.endswith(ending):
                readings.update(term.removesuffix(ending) + meaning for meaning in meanings)
                readings.difference_update(self._rules.get("words", ()))
        if figure := _FIGURE.fullmatch(term):
            readings |= self._of_figure(**figure.groupdict(""))
        return readings

    def _figures_pattern(self, thousands: str) -> regex.Pattern[str]:
        hours = rf"(?:\ ?{self._rules['hours']}\b)?" if "hours" in self._rules else ""
        return regex.compile(
            rf"""(?=[0-9\p{{Sc}}]) (?:
              (?P<hour>[0-9]{{1,2}}) (?::|\ ?h\ ?) (?P<minutes>[0-5][0-9]) (?![0-9]) {hours}
            | (?:(?P<unit>\p{{Sc}})\ ?)?
              (?P<whole> [1-9][0-9]{{0,2}} (?:{thousands}[0-9]{{3}})+ (?![0-9]) | [0-9]+ )
              (?: [.,] (?P<fraction>[0-9]+)
                | (?P<ordinal>{self._rules.get("ordinal", "(?!)")}) (?!\w) )?
              (?(unit) | (?:\ ?(?P<unit>\p{{Sc}})(?![0-9]))? ) )""",
            regex.VERBOSE,
        )

    def _of_figure(self, minus: str, whole: str, mark: str, part: str, suffix: str) -> set[str]:
        if minus:
            rest = whole + mark + part + suffix
            signs = self._same["−"]
            return _fill(["{sign} {rest}"], sign=signs, rest={rest, *self.of(rest)})
        if suffix == _ORDINAL_MARK:
            return self._spelled(int(whole), FormatPurpose.ORDINAL)
        if suffix == "s":  # a decade
            return {regex.sub("y$", "ie", year) + "s" for year in self._number(whole)}
        if suffix:
            return _fill(
                self._rules.get("amount", ()) if len(part) == 2 else (),
                whole=self._number(whole),
                unit=self._same.get(suffix, ()),
                cents=self._number(part.lstrip("0") or "0"),
            ) | _fill(["{n} {unit}"], n=self.of(f"{whole}.{part}"), unit=self._same.get(suffix, ()))
        if not mark:
            return self._number(whole) - {whole}
        readings = self._time(whole, part) if len(part) == 2 and int(whole) <= 24 else set()
        if mark == "." and "point" in self._rules:
            decimals = self._number(part) | self._digit_by_digit(part)
            point = [self._rules["point"]]
            readings |= _fill(["{a} {point} {b}"], a=self._number(whole), point=point, b=decimals)
            readings.add(f"{whole}.{part}")
        return readings

    def _time(self, hour: str, minutes: str) -> set[str]:
        clock = self._rules.get("clock", {})
        return _fill(
            [*clock.get("any", ()), *clock.get(minutes, ())],
            hour=self._number(str(int(hour))),
            next=self._number(str(int(hour) % 12 + 1)),
            minutes=self._number(minutes),
        )

    def _number(self, digits: str) -> set[str]:
        """As a count or a year, or digit by digit as for a room or a telephone."""
        readings = {digits}
        if len(digits) != 2 or digits[0] == "0":
            readings |= self._digit_by_digit(digits)
        if digits[0] != "0":
            number = int(digits)
            readings |= self._spelled(number) | self._spelled(number, FormatPurpose.YEAR)
            if number >= 100:
                ones = self._spelled(1)
                readings |= {
                    stand_in + reading.removeprefix(one)
                    for reading, one, stand_in in product(
                        readings, ones, self._rules.get("one", ())
                    )
                    if reading.startswith(one) and digits[0] == "1"
                }
        return readings

    def _digit_by_digit(self, digits: str) -> set[str]:
        names = {digit: self._spelled(int(digit), None) for digit in set(digits)}
        zeros = [*names.pop("0", [""]), *(self._rules.get("zero", ()) if digits[1:] else ())]
        if not all(names.values()):
            return set()
        return {"".join(min(names.get(digit, [zero])) for digit in digits) for zero in zeros} - {""}

    def _spelled(
        self, number: int, purpose: FormatPurpose | None = FormatPurpose.CARDINAL
    ) -> set[str]:
        """In every gender and case or, with no `purpose`, only as when counting."""
        if self._speller is None:
            return set()
        rule_sets = [
            name
            for name, rules in self._speller.rulesets.items()
            if not rules.is_private and FormatPurpose.from_ruleset_name(name) == purpose
        ]
        try:
            spelled = self._speller.format_number(
                number, ruleset_names=rule_sets if purpose else ["spellout-numbering"]
            )
        except (RbnfError, ValueError):  # the language has no such rules
            return set()
        return set(map(_joined, spelled.text_by_ruleset.values()))


def _in_one_notation(figure: regex.Match[str]) -> str:
    if figure["hour"]:
        return f"{int(figure['hour'])}:{figure['minutes']}"
    whole, fraction = regex.sub("[^0-9]", "", figure["whole"]), figure["fraction"]
    if figure["ordinal"]:
        return whole + _ORDINAL_MARK
    if not (unit := figure["unit"]):
        return f"{whole}.{fraction}" if fraction else whole
    # The unit is said in the middle of a price with cents, so it stays in the term.
    return f"{whole}.{fraction}{unit}" if fraction and fraction.strip("0") else f"{whole} {unit} "


def _joined(words: str) -> str:
    return words.casefold().replace(" ", "").replace("-", "")


def _fill(templates: Iterable[str], **choices: Iterable[str]) -> set[str]:
    filled = set()
    for template in templates:
        names = [name for _, name, _, _ in Formatter().parse(template) if name]
        for values in product(*(choices[name] for name in names)):
            filled.add(_joined(template.format(**dict(zip(names, values, strict=True)))))
    return filled
