"""Decides whether a model's sentence may be spoken."""

import re
from collections.abc import Awaitable, Callable

from robot_controller.config.base import read_text_file
from robot_controller.config.desk import MannerSettings
from robot_controller.text.language import holds_phrase
from robot_controller.text.words import words_of


class Manners:
    """The blocked words of the settings, and a moderation check if there is one."""

    def __init__(
        self, settings: MannerSettings, moderate: Callable[[str], Awaitable[bool]] | None = None
    ) -> None:
        """Reads files."""
        listed = read_text_file(settings.blocked_file) if settings.blocked_file else ""
        phrases = (*settings.blocked, *re.split(r"[,;\t\r\n]", listed))
        self._blocked = frozenset(map(words_of, phrases))
        self._moderate = moderate

    async def allow(self, sentence: str) -> bool:
        # A comparison by words alone would let "darn's" through where "darn" is blocked.
        apart = sentence.replace("'", " ").replace("’", " ")
        if holds_phrase(sentence, self._blocked) or holds_phrase(apart, self._blocked):
            return False
        return not (sentence and self._moderate) or await self._moderate(sentence)
