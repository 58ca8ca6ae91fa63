"""Decides when to think ahead, and whether a draft still fits."""

import math
from collections.abc import Callable

from robot_controller.dialogue.turn import Action, Drop, Think, Thought
from robot_controller.text.language import Language
from robot_controller.text.respelling import same_words

DRAFTS_A_SECOND = 3.0
"""About the pace of speech, so only a recogniser that keeps changing its mind is held back."""
DRAFTS_AT_ONCE = 8


class Drafting:
    """Holds the one reply that is being made to words that are not yet answered."""

    def __init__(self, act: Callable[[Action], None]) -> None:
        self._act = act
        self._thought: Thought | None = None
        self._paid_until = -math.inf

    @property
    def next_at(self) -> float:
        """When the rate next allows a draft."""
        return self._paid_until - (DRAFTS_AT_ONCE - 1) / DRAFTS_A_SECOND

    @property
    def thought(self) -> Thought | None:
        return self._thought

    def fits(self, words: str, language: Language) -> bool:
        """Whether there is a draft for these words. One for other words is dropped."""
        thought = self._thought
        if thought and (thought.about == words or same_words(thought.about, words, language.tag)):
            thought.about = words
        else:
            self.drop()
        return self._thought is not None

    def start(self, words: str, pending: str, now: float) -> None:
        self._paid_until = max(self._paid_until, now) + 1 / DRAFTS_A_SECOND
        self._thought = Thought(words, pending)
        self._act(Think(self._thought, draft=True))

    def answer(self, words: str, language: Language) -> Thought:
        """The reply to a turn that is over. It stays here, in case the turn is withdrawn."""
        self.fits(words, language)
        self._thought = self._thought or Thought(words)
        self._act(Think(self._thought, draft=False))
        return self._thought

    def drop(self, *, but: Thought | None = None) -> None:
        thought, self._thought = self._thought, None
        if thought and thought is not but:
            self._act(Drop(thought))
