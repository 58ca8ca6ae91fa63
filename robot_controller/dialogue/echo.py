"""Tells the robot's own voice from a visitor who repeats its words: by when the voice began."""

import math
from collections import deque
from dataclasses import dataclass
from difflib import SequenceMatcher

from robot_controller.text.words import WORD, words_of

_ECHO_DELAY = 0.3
"""A voice reported this soon after a sentence was there before anyone could have reacted."""
_LONGEST_ECHO = 1.0
"""A voice that begins during one sentence may be the echo of one that ended this long before."""
_AT_ONCE = 0.05
_TELLING_RUN = 3


@dataclass
class _Sentence:
    words: tuple[str, ...]
    offers_choice: bool
    ended: float = math.inf
    listened_late: bool = False
    """The microphone stayed closed after it, so the start of its echo may have gone unheard."""


class EchoGuard:
    """Remembers the robot's last sentences, to take them out of what it hears."""

    def __init__(self) -> None:
        self._recent: deque[_Sentence] = deque(maxlen=8)
        self._has_echoed = False

    def started(self, text: str, now: float, *, offers_choice: bool = False) -> None:
        self.ended(now)
        self._recent.append(_Sentence(words_of(text), offers_choice))

    def grew(self, text: str, *, offers_choice: bool) -> None:
        """More words are known of the sound that started last."""
        self._recent[-1].words, self._recent[-1].offers_choice = words_of(text), offers_choice

    def ended(self, now: float) -> None:
        if self._recent:
            self._recent[-1].ended = min(self._recent[-1].ended, now)

    def microphone_opened(self, now: float) -> None:
        if self._recent:
            self._recent[-1].listened_late |= now > self._recent[-1].ended + _AT_ONCE

    def without_echo(self, text: str, onset: float) -> str:
        """What is left of a transcript whose voice began at `onset`."""
        heard, last = words_of(text), next(reversed(self._recent), None)
        is_cut_echo = last and last.listened_late and last.words[-len(heard) :] == heard
        if last and is_cut_echo and onset < last.ended + _LONGEST_ECHO:
            onset = min(onset, last.ended)
        if not (last and self._said_since(onset - _ECHO_DELAY)):
            return text
        said = self._said_since(onset - _LONGEST_ECHO)
        echoed = _echoed(heard, said)
        if heard and len(echoed) == len(heard):
            if onset >= last.ended - _ECHO_DELAY and len(heard) < _TELLING_RUN:
                # Only its last words can still be in the air, and those may be what it offered.
                is_tail = heard[-1] == said[-1] or onset < last.ended
                if (last.offers_choice or not is_tail) and not self._has_echoed:
                    return text
            self._has_echoed = True
            return ""
        # A word or two in common prove nothing, unless they are all that the robot said.
        if len(echoed) < _TELLING_RUN and not (said and heard[: len(said)] == said):
            return text
        own = [word for place, word in enumerate(WORD.finditer(text)) if place not in echoed]
        self._has_echoed |= len(echoed) >= _TELLING_RUN
        ends_on_one = len(own) == 1 and len(heard) - 1 not in echoed
        if ends_on_one and len(echoed) >= _TELLING_RUN and heard[-2] != said[-1]:
            return ""  # as likely the robot's next word, misheard
        return " ".join(word[0] for word in own)

    def _said_since(self, moment: float) -> tuple[str, ...]:
        return tuple(word for each in self._recent if each.ended >= moment for word in each.words)


def _echoed(heard: tuple[str, ...], said: tuple[str, ...]) -> set[int]:
    """The places of the heard words that follow the robot's, with a visitor's perhaps between."""
    places: set[int] = set()
    heard_to = said_to = 0
    for block in SequenceMatcher(None, heard, said, autojunk=False).get_matching_blocks()[:-1]:
        goes_on = block.b - said_to <= 1
        if not (goes_on or block.size > 1 or block.a == 0):
            continue
        if len(places) > 1 and block.a - heard_to == block.b - said_to == 1:
            places.add(heard_to)  # one misheard word
        heard_to, said_to = block.a + block.size, block.b + block.size
        places.update(range(block.a, heard_to))
    return places
