"""Chooses the texts that a prompt has room for, in ways that seldom change its start."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from robot_controller.memory.entries import Entry, Fact, Recap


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
