"""Keeps stretches of speech apart, on a robot that joins them although it was asked not to."""

import re


class Stretches:
    """What one listen has heard so far.

    A person may well begin with the words that they last said. So text counts as joined only if
    the very first report of a stretch already holds them all, and never once this robot has been
    seen to keep two stretches apart.
    """

    def __init__(self) -> None:
        self._joins: bool | None = None
        self.forget()

    def forget(self) -> None:
        """A new listen begins."""
        self._earlier: list[str] = []
        self._skip: int | None = None
        self._robot_spoke = False

    def robot_spoke(self) -> None:
        """The robot may or may not start afresh after that, which tells nothing about it."""
        self._robot_spoke = True

    def newest(self, text: str, *, final: bool) -> str:
        words = list(re.finditer(r"\w[\w'’-]*", text))
        plain = [word.group().casefold() for word in words]
        if self._skip is None and plain:
            self._skip = len(self._earlier) if self._is_joined(plain, final) else 0
        skip = self._skip or 0
        if final and plain:
            self._earlier, self._robot_spoke = plain, False
        if final:
            self._skip = None
        if not skip:
            return text
        return text[words[skip].start() :] if skip < len(words) else ""

    def _is_joined(self, words: list[str], final: bool) -> bool:
        count = len(self._earlier)
        if not count or self._joins is False:
            return False
        if words[:count] != self._earlier:
            if not self._robot_spoke and not self._joins:
                self._joins = False
            return False
        if len(words) > count:
            self._joins = True
            return True
        # Only the old words: a noise on a robot that joins, or else a person repeating them.
        return final and bool(self._joins)
