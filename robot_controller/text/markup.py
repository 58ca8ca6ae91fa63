"""Strips from a model's stream what is not meant to be spoken.

It decides one character at a time, so the way the stream is cut cannot change the result.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import regex


@dataclass(frozen=True)
class Cue:
    """A bracketed word or a stage direction, which may name a gesture."""

    text: str


class Retraction:
    """What came so far was reasoning: its opening tag was in the server's template."""


_REASONING = "think|thinking|thought|reasoning"
_END_OF_REASONING = regex.compile(rf"(?i)</(?:{_REASONING})>$")
# Every repeat is bounded, so an opening mark holds back only so much. `next` is just a look ahead.
_CONSTRUCT = regex.compile(
    rf"""
      (?P<reasoning> <(?i:{_REASONING})> )
    | (?P<tag> <[/|]?[A-Za-z][^<>\n]{{0,200}}> )
    | \[ (?P<link>[^\[\]\n]{{0,200}}) \] \( [^()\s]{{0,500}} \)
    | \[ (?P<cue>[^\[\]\n]{{0,300}}) \] (?P<next>[^(])
    | \*{{2,3}} (?P<next>[^*])
    | \* (?P<starred>[^*\s][^*\n]{{0,120}}) \* (?P<next>[ ]{{0,3}}[^ ])
    | \( (?P<aside>[^()\n]{{1,40}}) \)
    | \n [ \t]{{0,8}} (?P<bullet> (?:[-*+•>]|\#{{1,6}}|\d{{1,2}}[.)]) [ ] )
    """,
    regex.VERBOSE,
)
_ACTION = regex.compile(
    r"(?i)(\w+ly )?(smil(es|ing)|nod(s|ding)|laugh(s|ing)|wav(es|ing)|wink(s|ing)|grin(s|ning)"
    r"|chuckles|giggles|sighs|shrugs|gasps|pauses?|tilts|leans|blinks|whispers|looks (at|around))\b"
)
_SILENT = regex.compile(
    r"(?V1)[[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\p{Cs}\p{Cc}`"
    r"\u200b\u200d\ufe0e\ufe0f\ufeff\ufffd\u20e3\U000e0020-\U000e007f]--[©®™\s]]"
)


class MarkupStripper:
    def __init__(self) -> None:
        self._held = "\n"  # the first line may start with a bullet too
        self._reasoning: str | None = None
        self._last = "\n"
        self._started = False

    def feed(self, text: str) -> Iterator[str | Cue | Retraction]:
        """Yields single characters, and what stood between them."""
        for character in text:
            if self._reasoning is not None:
                tail = self._reasoning[-20:] + character
                self._reasoning = None if _END_OF_REASONING.search(tail) else tail
            elif self._held or character in "<[*(\n":
                self._held += character
                yield from self._resolve()
            else:
                yield from self._emit(character)

    def _resolve(self) -> Iterator[str | Cue | Retraction]:
        found = _CONSTRUCT.fullmatch(self._held, partial=True)
        if found is not None and found.partial:
            if self._held == "\n":
                yield from self._emit("\n")  # a line's end need not wait for the next line
            return
        held, self._held = self._held, ""
        if (
            found
            and found["bullet"]
            and not self._started
            and regex.match(r"[02-9]|1\d", found["bullet"])
        ):
            found = None  # "3. That is how many."
        if found is None:
            stray_star = held[0] == "*" and not self._last.isdigit()
            yield from self._emit("" if stray_star else held[0])
            yield from self.feed(held[1:])
        elif found["reasoning"]:
            self._reasoning = ""
        elif found["tag"]:
            if _END_OF_REASONING.match(held):
                yield Retraction()
            elif regex.match(r"</?(br|p|li|break)\b", held):
                yield " "
        elif found["link"]:
            yield from self.feed(found["link"])
        elif found["cue"] is not None:
            yield Cue(found["cue"])
        elif (inner := found["starred"]) is not None:
            if self._is_direction(inner, found["next"][-1]):
                yield Cue(inner)
            else:
                yield from self.feed(inner)
        elif (inner := found["aside"]) is not None:
            if _ACTION.match(inner):
                yield Cue(inner)
            else:
                yield from self._emit("(")
                yield from self.feed(held[1:])
        if found is not None and found["next"]:
            yield from self.feed(found["next"])

    def _is_direction(self, starred: str, following: str) -> bool:
        """Tells `*nods* Yes` from `the *best* room` and `*Dune* is long`."""
        between_sentences = self._last in "\n.!?。！？"
        ends_there = following.isupper() or following in "\n*["
        if _ACTION.match(starred):
            return between_sentences or ends_there or self._last == ","
        exclaimed = not starred[-1].isalnum() or (starred[0].isupper() and following == "\n")
        return between_sentences and ends_there and not exclaimed

    def _emit(self, character: str) -> Iterator[str]:
        if character and not _SILENT.match(character):
            if character == "\n" or not character.isspace():
                self._last = character
                self._started |= character != "\n"
            yield " " if character in "|_" else character
