"""A visit's frames and utterances, in the order they happened."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

from robot_controller.memory.album import Album
from robot_controller.memory.entries import Entry, Frame, Heard, Said
from robot_controller.vision.base import Keyframe

# Reached only when summaries fail for very long.
MAX_FRAMES = 40
MAX_ENTRIES = 10_000

E = TypeVar("E", bound=Entry)
OnChange = Callable[[Entry | None, tuple[int, ...]], None]
"""Takes the new entry, and the ids of those that it replaces."""


class Timeline:
    """Entries by their time. Every change is reported to `on_change`."""

    def __init__(self, on_change: OnChange = lambda entry, replaced: None) -> None:
        self._entries: list[Entry] = []
        self._on_change = on_change
        self.album = Album()
        self.sighted = False
        """Whether the newest frame shows the present."""
        self.turn_started: float | None = None
        """Since when a visitor has been speaking or waiting. Later frames bear on the reply."""

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries)

    def all(self, kind: type[E]) -> list[E]:
        return [entry for entry in self._entries if isinstance(entry, kind)]

    def latest_heard(self) -> Heard | None:
        return next((entry for entry in reversed(self._entries) if isinstance(entry, Heard)), None)

    def in_this_turn(self, entry: Entry | Keyframe) -> bool:
        return self.turn_started is not None and entry.at >= self.turn_started

    def since_last_answer(self) -> list[Entry]:
        return list(takewhile(lambda e: not isinstance(e, Said), reversed(self._entries)))[::-1]

    def question(self) -> list[Heard]:
        """The words that a reply would answer."""
        heard = [entry for entry in self.since_last_answer() if isinstance(entry, Heard)]
        return [entry for entry in heard if self.in_this_turn(entry)] or heard[-1:]

    def present_frames(self) -> list[Frame]:
        """The newest frame, after one of anything that was held up and put down in this turn."""
        frames = self.all(Frame)
        if not frames or frames[-1].keyframe.reason == "refresh":
            return frames[-1:]
        held_up = [f for f in frames[:-1] if self.in_this_turn(f) and f.keyframe.reason == "change"]
        return [*held_up[-1:], frames[-1]]

    def fresh_sights(self) -> list[Frame]:
        """The last things to come into view since the robot spoke, which a visitor may ask about.

        Without partial transcripts, nobody knows yet that they are asking.
        """
        since = self.since_last_answer()
        return [e for e in since if isinstance(e, Frame) and e.keyframe.reason == "change"][-2:]

    def add(self, entry: Entry) -> None:
        self.replace(self._entries[: max(0, len(self._entries) + 1 - MAX_ENTRIES)], entry)

    def add_frame(self, keyframe: Keyframe, *, keep_older: bool = True) -> None:
        if glimpse := keyframe.glimpse:
            keyframe = replace(keyframe, glimpse=None)
            # It is most often of a mere hand, so it must not displace a thing that was held up.
            if keep_older and self.in_this_turn(glimpse) and len(self.present_frames()) < 2:
                self.add_frame(glimpse)
                keyframe = replace(keyframe, reason="return")
        frames = self.all(Frame)
        self.sighted = True
        last = frames[-1].keyframe if frames else None
        # The same picture again matters only as a change, which makes it outlast the next frame.
        is_promoted = last and last.shows_nothing_new and keyframe.reason == "change"
        if last and last.full == keyframe.full and not is_promoted:
            return
        if not keep_older:
            outdated = frames
        elif last and last.shows_nothing_new:
            outdated = frames[-1:]
            if keyframe.reason == "refresh":
                keyframe = replace(keyframe, reason=last.reason)
        else:
            outdated = frames[: max(0, len(frames) + 1 - MAX_FRAMES)]
        is_recallable = keep_older and not keyframe.shows_nothing_new
        number = self.album.add(keyframe.full) if is_recallable else None
        self.replace(outdated, Frame(keyframe, number, at=keyframe.at))

    def replace(self, old: Sequence[Entry], new: Entry | None) -> bool:
        """Swap entries by id. A summary of entries that are no longer all here is refused."""
        ids = {entry.id for entry in old}
        kept = [entry for entry in self._entries if entry.id not in ids]
        if len(kept) + len(ids) != len(self._entries):
            return False
        if new is not None:
            # Entries can share a time, so a summary takes its place by position.
            if old and new.at == old[0].at and not isinstance(new, Frame):
                kept.insert(self._entries.index(old[0]), new)
            else:
                bisect.insort(kept, new, key=lambda entry: entry.at)
        self._entries = kept
        self._on_change(new, tuple(entry.id for entry in old))
        return True
