"""Cuts a model's stream into sentences that are fit to speak, each as soon as it is complete."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import regex
from yasbd import BoundaryDetector

from robot_controller.text.actions import Wish
from robot_controller.text.markup import Cue, MarkupStripper, Retraction

LONGEST_SENTENCE = 400

_STOP = r"""[\p{Sentence_Terminal}…](?: ?»|["'\p{Pf}\p{Pi}\p{Pe}])*"""
_ENDED = regex.compile(rf"{_STOP}\s*$")
# The first letter of the next word settles most cases. Waiting for more would lengthen the gap.
_AFTER_A_WORD = regex.compile(
    rf"(?r)(?:(?<![\w.])[^\W\d]{{2,}}(?=\.)|(?=[^.])){_STOP} [^\s»]$"
    rf"|[。！？][\p{{Pf}}\p{{Pe}}]*[^\s\p{{Pf}}\p{{Pe}}。！？]$"
)
_AFTER_THE_NEXT_WORD = regex.compile(rf"(?r){_STOP} \S+ $")
_LOWER_CASE_START = regex.compile(r"(?r)(?:[^\W\d]{4}\.|[!?]) \p{Ll}$")
_SPACED_ABBREVIATION = regex.compile(r"(?r)\b\p{Ll}\. \p{L}\.$")  # German "u. a." before a noun


@dataclass(frozen=True)
class Sentence:
    text: str
    """Empty where a gesture follows the last sentence."""
    gesture: str | None = None


class SpeechText:
    def __init__(self, rules: BoundaryDetector, gestures: Collection[str] = ()) -> None:
        self._rules = rules
        self._gestures = {name.casefold(): name for name in gestures}
        self._markup = MarkupStripper()
        self._text = ""
        self._cues: list[tuple[int, str]] = []
        self.wishes: list[Wish] = []

    def feed(self, piece: str) -> Iterator[Sentence]:
        for item in self._markup.feed(piece):
            match item:
                case Retraction():
                    self._text, self._cues, self.wishes = "", [], []
                case Cue() if wish := Wish.read(item.text):
                    self.wishes.append(wish)
                case Cue():
                    name = regex.sub(r"^gesture\W*|\W", "", item.text.casefold())
                    if gesture := self._gestures.get(name) or self._gestures.get(name[:-1]):
                        self._cues.append((len(self._text), gesture))
                case "\n":
                    yield from self._cut_all()
                case _ if not item.isspace():
                    self._text += item
                    yield from self._cut_if_complete()
                case _ if self._text and not self._text.endswith(" "):
                    self._text += " "
                    yield from self._cut_if_complete()

    def finish(self, *, whole_sentences_only: bool = False) -> Iterator[Sentence]:
        for sentence in [*self.feed("\n"), *self._cut_all()]:
            if not whole_sentences_only or _ENDED.search(sentence.text):
                yield sentence
        if self._cues:
            yield Sentence("", self._cues[0][1])

    def _cut_if_complete(self) -> Iterator[Sentence]:
        text = self._text
        tail = text[-60:]
        if len(text) > LONGEST_SENTENCE and (text[-1] == " " or len(text) > 2 * LONGEST_SENTENCE):
            yield from self._cut(len(text))
        elif _AFTER_A_WORD.match(tail) or _AFTER_THE_NEXT_WORD.match(tail):
            # The rules take a lower-case letter to continue the sentence; some models use no other.
            probe = text[:-1] + "Xx" if _LOWER_CASE_START.match(tail) else text
            ends = self._sentence_ends(probe)
            if len(ends) > 1:
                yield from self._cut(ends[-2])

    def _cut_all(self) -> Iterator[Sentence]:
        while self._text.strip():
            yield from self._cut(next(iter(self._sentence_ends(self._text)), len(self._text)))
        self._text = ""

    def _sentence_ends(self, text: str) -> list[int]:
        ends = self._rules.detect(text)
        last = len(text.rstrip())
        return [
            end
            for end in ends
            if end >= last or (end and not _SPACED_ABBREVIATION.match(text[:end]))
        ]

    def _cut(self, end: int) -> Iterator[Sentence]:
        text, rest = self._text[:end].strip(), self._text[end:].lstrip()
        end = len(self._text) - len(rest)
        speakable = regex.search(r"[^\W_]", text) is not None
        own = [cue for cue in self._cues if speakable and cue[0] < len(text)]
        self._cues = [(max(0, at - end), name) for at, name in self._cues[len(own) :]]
        self._text = rest
        if speakable:
            text = regex.sub(r" (?=[.,](?:\s|$))|~~", "", text)
            yield Sentence(text, own[0][1] if own else None)
