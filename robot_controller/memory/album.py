"""Keeps a visit's pictures by number, so that the model can ask to see one again."""

import itertools
from collections.abc import Iterable, Sequence

from robot_controller.content import Picture
from robot_controller.memory.entries import Frame

MAX_PICTURES = 200


class Album:
    """Each new sight gets a number. A scene note takes over that of its first frame."""

    def __init__(self) -> None:
        self._pictures: dict[int, list[Picture]] = {}
        self._numbers = itertools.count(1)

    def add(self, picture: Picture) -> int:
        self._pictures[number := next(self._numbers)] = [picture]
        while sum(map(len, self._pictures.values())) > MAX_PICTURES:
            del self._pictures[next(iter(self._pictures))]
        return number

    def merge(self, frames: Iterable[Frame]) -> int | None:
        """Put these frames' pictures under one number, if any are still kept."""
        kept = [f.number for f in frames if f.number and f.number in self._pictures]
        for number in kept[1:]:
            self._pictures[kept[0]] += self._pictures.pop(number)
        return kept[0] if kept else None

    def discard(self, frames: Iterable[Frame]) -> None:
        if number := self.merge(frames):
            del self._pictures[number]

    def pictures(self, number: int) -> Sequence[Picture]:
        return self._pictures.get(number, ())
