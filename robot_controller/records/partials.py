"""Stores a growing partial transcript as its changes, so that a long one takes little room."""

import difflib
import re
from itertools import accumulate, takewhile
from operator import eq

Edit = tuple[int, int, str]
"""The characters from the first place up to the second give way to the text."""

_SHORT = 60
_PIECE = re.compile(r"\S{1,20}\s*|\s+")


def edits_between(old: str, new: str) -> list[Edit]:
    same = len(old) if new.startswith(old) else sum(takewhile(bool, map(eq, old, new)))
    if len(old) - same <= _SHORT:
        return [(same, len(old), new[same:])]
    # The recogniser has changed its mind about an early word.
    before, after = _PIECE.findall(old, same), _PIECE.findall(new, same)
    places = list(accumulate(map(len, before), initial=same))
    changes = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return [
        (places[start], places[end], "".join(after[first:last]))
        for change, start, end, first, last in changes
        if change != "equal"
    ]


def edited(text: str, edits: list[Edit]) -> str:
    for start, end, words in reversed(edits):
        text = text[:start] + words + text[end:]
    return text
