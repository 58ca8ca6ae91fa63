"""Keeps a visit's pictures by number, so that the model can ask to see one again."""

from collections.abc import Sequence

from robot_controller.content import Picture
from robot_controller.memory.entries import Entry, Frame, SceneNote

MAX_PICTURES = 200


class Album:
    """Each new sight gets a number. A scene note takes over that of its first frame."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        """By the id of the entry that stands for the pictures on the timeline."""
        self._pictures: dict[int, list[Picture]] = {}
        self._count = 0

    def follow(self, entry: Entry | None, replaced: Sequence[int]) -> None:
        """Take in a change of the timeline."""
        numbers = [self._numbers.pop(each) for each in replaced if each in self._numbers]
        if isinstance(entry, Frame) and not entry.keyframe.shows_nothing_new:
            self._count += 1
            self._numbers[entry.id] = self._count
            self._pictures[self._count] = [entry.keyframe.full]
            while sum(map(len, self._pictures.values())) > MAX_PICTURES:
                del self._pictures[next(iter(self._pictures))]
        elif entry is None:  # a model has refused them
            for number in numbers:
                self._pictures.pop(number, None)

    def bind(self, note: SceneNote, frames: Sequence[Frame]) -> None:
        """Put these frames' pictures under the note that is about to replace them."""
        numbers = [self._numbers[frame.id] for frame in frames if frame.id in self._numbers]
        if kept := [number for number in numbers if number in self._pictures]:
            first, *others = kept
            self._numbers[note.id] = first
            for number in others:
                self._pictures[first] += self._pictures.pop(number)

    def number_of(self, entry: Entry) -> int | None:
        return self._numbers.get(entry.id)

    def pictures(self, number: int) -> Sequence[Picture]:
        return self._pictures.get(number, ())
