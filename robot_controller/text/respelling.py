"""Tells a transcript that only respells another from one that corrects a word.

A wrong "same" answers words that nobody said, while a wrong "different" only costs time. So every
doubt counts as different.
"""

from functools import cache

from robot_controller.text.spoken_forms import Readings

_SHORTEST_PIECE = 3
"""Shorter words change their meaning when joined to another: "a part", "in sane"."""


def prepare(language_tag: str) -> None:
    """Reads the files that the first `same_words` in this language would otherwise wait for."""
    same_words("1 a.m.", "one am", language_tag)


def same_words(a: str, b: str, language_tag: str) -> bool:
    """Whether two transcripts are the same speech, such as "twenty five ok" and "25, okay?"."""
    readings = _readings(language_tag.partition("-")[0])
    left, right = readings.terms(a), readings.terms(b)
    i = j = 0
    while i < len(left) and j < len(right):
        if left[i] == right[j] or left[i].rstrip("-") == right[j].rstrip("-"):
            i, j = i + 1, j + 1
            continue
        on_the_right = _terms_that_spell(left[i], right, j, readings)
        on_the_left = _terms_that_spell(right[j], left, i, readings)
        if on_the_right > on_the_left:
            i, j = i + 1, j + on_the_right
        elif on_the_left:
            i, j = i + on_the_left, j + 1
        else:
            return False
    return i == len(left) and j == len(right)


def _terms_that_spell(term: str, others: list[str], start: int, readings: Readings) -> int:
    """How many of `others`, from `start` on, say just what `term` says: the most, or 0."""
    term = term.rstrip("-")
    spellings = readings.of(term)
    longest = max(map(len, [term, *spellings]))
    joined, count = "", 0
    for end in range(start + 1, len(others) + 1):
        joined += others[end - 1].rstrip("-")
        if len(joined) > longest:
            break
        if joined in spellings or (joined == term and _is_compound(others[start:end])):
            count = end - start
    return count


def _is_compound(pieces: list[str]) -> bool:
    """Whether these mean the same as one word: "e-mail", "rest room" and "B B C" do."""
    return all(piece.rstrip("-").isalpha() for piece in pieces) and (
        all(piece.endswith("-") for piece in pieces[:-1])
        or all(len(piece) >= _SHORTEST_PIECE for piece in pieces)
        or all(len(piece) == 1 for piece in pieces)
    )


@cache
def _readings(code: str) -> Readings:
    return Readings(code)
