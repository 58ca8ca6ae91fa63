"""Tells the robot's own voice from a visitor who repeats its words: by when the voice began."""

import math
from collections import deque
from dataclasses import dataclass
from difflib import SequenceMatcher

from robot_controller.words import WORD, words_of

_ECHO_DELAY = 0.3
"""A voice reported this soon after a sentence was there before anyone could have reacted."""
_LATE_ECHO_DELAY = 3.0
"""Recognisers can lag, but few people say a whole long sentence back."""
_LONG_SENTENCE = 6


@dataclass
class _Sentence:
    words: tuple[str, ...]
    ended: float = math.inf


class EchoGuard:
    def __init__(self) -> None:
        self._recent: deque[_Sentence] = deque(maxlen=8)

    def started(self, text: str) -> None:
        self._recent.append(_Sentence(words_of(text)))

    def ended(self, now: float) -> None:
        if self._recent:
            self._recent[-1].ended = min(self._recent[-1].ended, now)

    def without_echo(self, text: str, onset: float) -> str:
        """What is left of a transcript whose voice began at `onset`."""
        heard = words_of(text)
        matched, reach = _overlap(heard, self._said_since(onset - _ECHO_DELAY))
        if matched and matched >= 0.6 * reach:
            if reach == len(heard) or (matched >= 3 and reach == len(heard) - 1):
                return ""
            if matched >= 3:  # the visitor spoke up while the echo ran
                return text[list(WORD.finditer(text))[reach].start() :]
        matched, _ = _overlap(heard, self._said_since(onset - _LATE_ECHO_DELAY))
        return "" if matched >= max(_LONG_SENTENCE, 0.9 * len(heard)) else text

    def _said_since(self, moment: float) -> tuple[str, ...]:
        return tuple(word for each in self._recent if each.ended >= moment for word in each.words)


def _overlap(heard: tuple[str, ...], said: tuple[str, ...]) -> tuple[int, int]:
    """How many heard words were said in that order, and how far into the transcript they reach."""
    blocks = SequenceMatcher(None, heard, said, autojunk=False).get_matching_blocks()[:-1]
    return sum(block.size for block in blocks), max((b.a + b.size for b in blocks), default=0)
