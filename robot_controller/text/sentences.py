"""Cuts a model's stream into sentences that are fit to speak, each as soon as it is complete."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import regex
from yasbd import BoundaryDetector

from robot_controller.text.actions import Wish
from robot_controller.text.markup import Cue, EndOfTurn, Item, MarkupStripper, Wrapped
from robot_controller.text.reasoning import ReasoningStripper, Retraction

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
_ROBOT = "furhat|robot|roboter|assistant|assistent|asistente|assistente|ai|bot"
_VISITOR = (
    "user|visitor|human|participant|person|besucher(?:in)?|benutzer|nutzer|besökare|användare"
    "|bezoeker|gebruiker|visiteur|utilisateur|visitante|usuario|visitatore|utente"
)
# "Visitor: 5 euros" is a line of a price list.
_AFTER_A_LABEL = r"(?: \([^()]{1,30}\))? ?: ?[^ \d\p{Sc}]"
_VISITORS_LABEL = regex.compile(rf"(?i)(?:{_VISITOR})(?: \w\d?)?{_AFTER_A_LABEL}")
_FUNCTION_CALL = regex.compile(r"(?r) ?\b[a-z]\w*\((?:\w+=[^()]*|\"[^()]*)?\);?$")
_UNDERSCORE = regex.compile(r"(?<!(?:@|://|www\.)\S*)_(?!\S*@)")


@dataclass(frozen=True)
class Sentence:
    text: str
    """Empty where a gesture follows the last sentence."""
    gesture: str | None = None


class SpeechText:
    """One reply on its way to the voice. `names` are the robot's, which may label its lines."""

    def __init__(
        self, rules: BoundaryDetector, gestures: Collection[str] = (), names: Collection[str] = ()
    ) -> None:
        self._rules = rules
        self._gestures = {name.casefold(): name for name in gestures}
        own = "|".join([_ROBOT, *map(regex.escape, names)])
        self._own_label = regex.compile(rf"(?i)(?:(?:{own})(?: \([^()]{{1,30}}\))? ?)?:")
        self._reasoning = ReasoningStripper()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._markup = MarkupStripper(self._rules.lang)
        self._text = ""
        self._cues: list[tuple[int, str]] = []
        self._wrapped = ""
        self._spoke = False
        self._in_echo = False
        self.wishes: list[Wish] = []
        self.ended = False
        """Whether the model has gone on past its own turn, so that the rest is of no use."""

    def feed(self, piece: str) -> Iterator[Sentence]:
        for item in self._reasoning.feed(piece):
            if isinstance(item, Retraction):
                self._start_afresh()
            else:
                yield from self._take(self._markup.feed(item))

    def finish(self, *, whole_sentences_only: bool = False) -> Iterator[Sentence]:
        last = [*self._take(self._markup.feed(self._reasoning.finish())), *self._flush()]
        if self._wrapped and not self._spoke:
            self._markup = MarkupStripper(self._rules.lang)
            last = [*self._take(self._markup.feed(self._wrapped)), *self._flush()]
        for sentence in last:
            if not whole_sentences_only or _ENDED.search(sentence.text):
                yield sentence
        if self._cues:
            yield Sentence("", self._cues[0][1])

    def _flush(self) -> Iterator[Sentence]:
        yield from self._take(self._markup.finish())
        yield from self._cut_all()

    def _take(self, items: Iterable[Item]) -> Iterator[Sentence]:
        for item in items:
            match item:
                case _ if self.ended or self._in_echo:
                    self._in_echo = item != "\n"
                case EndOfTurn():
                    yield from self._cut_all()
                    self.ended = self._spoke
                case Wrapped():
                    self._wrapped = item.text
                case Cue() if wish := Wish.read(item.text):
                    self.wishes.append(wish)
                case Cue():
                    name = regex.sub(r"^gesture\W*|\W", "", item.text.casefold())
                    if gesture := self._gestures.get(name) or self._gestures.get(name[:-1]):
                        self._cues.append((len(self._text), gesture))
                case _ if ":" in self._text[-2:] and _VISITORS_LABEL.fullmatch(self._text + item):
                    # Before the robot's own words, it only repeats what the visitor said.
                    self.ended, self._in_echo = self._spoke, True
                    self._text, self._cues = "", []
                case ":" if self._own_label.fullmatch(self._text + item):
                    self._text, self._cues = "", [(0, name) for _, name in self._cues]
                case "\n":
                    yield from self._cut_all()
                case _ if not item.isspace():
                    self._text += item
                    yield from self._cut_if_complete()
                case _ if self._text and not self._text.endswith(" "):
                    self._text += " "
                    yield from self._cut_if_complete()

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
        text = _FUNCTION_CALL.sub("", text)
        speakable = regex.search(r"[^\W_]", text) is not None
        own = [cue for cue in self._cues if speakable and cue[0] < len(text)]
        self._cues = [(max(0, at - end), name) for at, name in self._cues[len(own) :]]
        self._text = rest
        if speakable:
            self._spoke = True
            if "_" in text:
                text = " ".join(_UNDERSCORE.sub(" ", text).split())
            text = regex.sub(r" (?=[.,](?:\s|$))|~~", "", text)
            yield Sentence(text, own[0][1] if own else None)
