"""One piece of text on its way through a robot's voice."""

import asyncio
import itertools
import re
from bisect import bisect_left
from collections.abc import Callable

from robot_controller.audio.clip import Clip
from robot_controller.robots.base import SoundStarted, WordReached

# A Furhat may read its text as SSML or literally, so neither `&` nor `&amp;` is safe to send.
_SYMBOLS = "&<>"
_SYMBOL_NAMES = {
    "en": ("and", "less than", "greater than"),
    "sv": ("och", "mindre än", "större än"),
    "nl": ("en", "kleiner dan", "groter dan"),
    "de": ("und", "kleiner als", "größer als"),
    "fr": ("et", "inférieur à", "supérieur à"),
    "es": ("y", "menor que", "mayor que"),
    "it": ("e", "minore di", "maggiore di"),
}
_FULL_WIDTH = ("＆", "＜", "＞")
_NOT_XML = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


class Utterance:
    """A text to be spoken. It emits its own `SoundStarted` and `WordReached` events, once each."""

    def __init__(
        self,
        text: str,
        language: str = "en-US",
        emit: Callable[[SoundStarted | WordReached], None] = lambda event: None,
    ) -> None:
        names = _SYMBOL_NAMES.get(language.partition("-")[0], _FULL_WIDTH)
        self._table = {ord(sign): f" {name} " for sign, name in zip(_SYMBOLS, names, strict=True)}
        self._emit, self._reached = emit, 0
        self._read(text)
        self.source: Clip | None = None
        """Where the text comes from, if it grows with the sound."""
        self.sound: Clip | None = None
        """To be played in place of the robot's voice."""
        self.streamed = 0
        """How many of `words` were played as sound before the robot's voice had to take over."""
        self.sent = self.started = self.failed = False
        self.progress = 0
        """How many of `words` came out."""
        self.hushed = asyncio.Event()
        self.over = asyncio.Event()

    def _read(self, text: str) -> None:
        voiced = [_NOT_XML.sub(" ", word).translate(self._table).split() for word in text.split()]
        self._text = text
        self._ends = list(itertools.accumulate(map(len, voiced)))
        """For each word of the text, how many of `words` have come out by its end."""
        self.words = list(itertools.chain.from_iterable(voiced))
        """What the robot is sent: plain words, whether or not it parses markup."""

    def catch_up(self) -> None:
        """Take the words that its source has by now."""
        if self.source and (text := " ".join(self.source.text.split())) != self._text:
            self._read(text)

    async def until_whole(self) -> None:
        if self.source:
            await self.source.until_ended()
            self.catch_up()

    def begin(self) -> None:
        """It is audible."""
        if not (self.started or self.hushed.is_set()):
            self.started = True
            self._emit(SoundStarted())

    def reach(self, count: int) -> None:
        """The voice has come to the last of this many `words`."""
        self.progress = min(count, len(self.words))
        while self.started and self._reached <= bisect_left(self._ends, self.progress):
            if self.hushed.is_set() or not self.progress:
                return
            self._emit(WordReached(self._reached))
            self._reached += 1

    @property
    def text(self) -> str:
        """What is left for a voice to say."""
        return " ".join(self.words[self.streamed :])

    @property
    def longest(self) -> float:
        """The seconds that even a slow voice needs at most, with digits read out as words."""
        return (self.source.seconds if self.source else 0) + sum(
            0.6 if character.isdigit() or ord(character) > 0x2E80 else 0.2
            for character in self.text
        )

    @property
    def spoken(self) -> str:
        """The part of the original text that came out."""
        if not self.progress:
            return ""
        if self.progress >= len(self.words):
            return self._text
        return " ".join(self._text.split()[: sum(end <= self.progress for end in self._ends)])
