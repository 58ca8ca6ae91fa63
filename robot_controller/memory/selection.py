"""Chooses what of a timeline a prompt has room for, in ways that seldom change its start."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from robot_controller.content import Picture
from robot_controller.memory.entries import Entry, Fact, Frame, Recap
from robot_controller.memory.timeline import Timeline


def present_frames(timeline: Timeline, frames: Sequence[Frame]) -> list[Frame]:
    """The newest frame, after one of anything that was held up and put down during this turn."""
    if not frames or frames[-1].keyframe.reason == "refresh":
        return list(frames[-1:])
    held_up = [f for f in frames[:-1] if timeline.in_this_turn(f) and f.keyframe.reason == "change"]
    return [*held_up[-1:], frames[-1]]


def pictures_of(
    frames: Sequence[Frame], present: Sequence[Frame], most: int, *, one_size: bool
) -> dict[int, Picture]:
    """By the frames' ids: the present ones in full, and the most recent others small."""
    ranked = {frame.id: frame.keyframe.full for frame in reversed(present)}
    for frame in reversed(frames):
        ranked.setdefault(frame.id, frame.keyframe.full if one_size else frame.keyframe.small)
    return dict(list(ranked.items())[: max(0, most)])


def texts_within(
    entries: Sequence[Entry], costs: Mapping[int, int], tokens: int, step: int
) -> Sequence[Entry]:
    """All of them if they fit. If not, recaps and the operator's notes outlast dialogue."""
    if _total(entries, costs) <= tokens:
        return entries
    pinned = _newest([e for e in entries if isinstance(e, Recap)], costs, tokens // 4, step // 4)
    facts = [entry for entry in entries if isinstance(entry, Fact)]
    pinned += _newest(facts, costs, tokens // 2 - _total(pinned, costs), step // 2)
    others = [entry for entry in entries if not isinstance(entry, Recap | Fact)]
    return pinned + _newest(others, costs, tokens - _total(pinned, costs), step)


def _newest(
    entries: Sequence[Entry], costs: Mapping[int, int], tokens: int, step: int
) -> list[Entry]:
    """The oldest are left out `step` tokens at a time, so that the first seldom changes."""
    excess = _total(entries, costs) - tokens
    step = max(1, step)
    cut = math.ceil(excess / step) * step
    starts = accumulate((costs[entry.id] for entry in entries), initial=0)
    kept = [entry for entry, start in zip(entries, starts, strict=False) if start >= cut]
    return kept or [entry for entry in entries[-1:] if costs[entry.id] <= tokens]


def _total(entries: Iterable[Entry], costs: Mapping[int, int]) -> int:
    return sum(costs[entry.id] for entry in entries)
