"""Chooses the frames worth keeping. No I/O and no clock: views go in, choices come out."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from robot_controller.vision.base import KeyframeReason
from robot_controller.vision.difference import (
    SMALLEST_THING,
    Difference,
    Mask,
    Thing,
    View,
    with_margin,
)
from robot_controller.vision.images import Pixels

# Shares of the frame.
SMALL_THING = 0.03
"""Less is something held up; more may be a person."""
CALM = 0.004
"""What may still move, over the last few frames, in a scene that has settled."""
REFRESH = 0.002
REARRANGED = 0.15
"""Beyond this, mere movement makes the last keyframe misleading."""

# Shares of a thing.
HELD_STILL = 0.3
"""What may have moved of a small thing since the frame before."""
AT_REST = 0.15
"""What may have moved of a large thing over the last few frames."""

# Seconds.
SMALL_PATIENCE = 0.55
"""The longest wait for something that is waved about."""
LARGE_PATIENCE = 2.5
"""The longest wait for a person who walks in or out."""
PASSING = 0.75
"""What was in view for this long is kept, even if it left without ever settling."""
REFRESH_AFTER = 1.5
REARRANGED_AFTER = 5.0
RETURN_WITHIN = 30.0


@dataclass(frozen=True)
class Choice:
    view: View
    reason: KeyframeReason
    back_to: "_Scene | None" = None
    hasty: bool = False
    """Taken before what it shows had settled."""


class Selector(Protocol):
    """A choice counts only once it is passed to `keep`, so one that is dropped is made again."""

    def offer(self, view: View) -> Choice | None:
        """Take in the next frame."""
        ...

    def look(self, *, refresh: bool) -> Choice | None:
        """The newest frame, if it should not wait. This changes nothing."""
        ...

    def keep(self, choice: Choice) -> None: ...


class ByClock:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._due: float | None = None

    def offer(self, view: View) -> Choice | None:
        return Choice(view, "clock") if self._due is None or view.at >= self._due else None

    def look(self, *, refresh: bool) -> Choice | None:
        return None

    def keep(self, choice: Choice) -> None:
        at = choice.view.at
        late = 0 if self._due is None else (at - self._due) % self._interval
        self._due = at - late + self._interval


@dataclass(eq=False)
class _Scene:
    grid: Pixels
    seen_at: float
    seconds: float = 0.0
    """For how long it has been in view, in all."""


@dataclass
class _Unsettled:
    """Something came or went, and no keyframe shows that yet."""

    since: float
    large: bool = False
    best: View | None = None
    best_score: float = 0.0
    """Of the frames that show what came, the one with the most of it in the most detail."""
    shown_for: float = 0.0


class ByChange:
    """Keeps a frame when something has come or gone, as soon as that has settled."""

    def __init__(self) -> None:
        self._scenes: deque[_Scene] = deque(maxlen=6)
        """The last keyframe's, after those that led up to it."""
        self._recent: deque[View] = deque(maxlen=4)
        self._kept_at = 0.0
        self._hasty = False
        self._unsettled: _Unsettled | None = None

    def offer(self, view: View) -> Choice | None:
        if not self._scenes or self._scenes[-1].grid.shape != view.grid.shape:
            self._scenes.clear()
            self._recent = deque([view], self._recent.maxlen)
            return Choice(view, "change")
        self._recent.append(view)
        scene = self._scenes[-1]
        difference = Difference(scene.grid, view.grid)
        if difference.things:
            settled = self._settled_view(difference.things)
            return self._change_or_return(settled) if settled else None
        if self._is_missed(difference):
            return Choice(view, "change")
        passed, self._unsettled = self._unsettled, None
        if (
            passed
            and passed.best
            and passed.shown_for >= PASSING
            and difference.share < SMALL_THING
        ):
            return Choice(passed.best, "change")
        scene.seconds += view.at - self._recent[-2].at
        scene.seen_at = view.at
        rearranged = difference.share > REARRANGED and view.at - self._kept_at > REARRANGED_AFTER
        if rearranged and self._moved_since(0).mean() < AT_REST * difference.share:
            return Choice(view, "refresh")
        return None

    def look(self, *, refresh: bool) -> Choice | None:
        if not self._scenes:
            return None
        view = self._recent[-1]
        if self._unsettled:
            return replace(self._change_or_return(view), hasty=True)
        due = refresh and view.at - self._kept_at > REFRESH_AFTER
        if due and Difference(self._scenes[-1].grid, view.grid).share > REFRESH:
            return Choice(view, "refresh")
        return None

    def keep(self, choice: Choice) -> None:
        view = choice.view
        if choice.reason == "change":
            self._scenes.append(_Scene(view.grid, view.at))
        # What was put down is forgotten, so that it is news when it is held up again.
        while choice.back_to and self._scenes[-1] is not choice.back_to:
            self._scenes.pop()
        self._scenes[-1].grid = view.grid
        self._kept_at, self._unsettled = view.at, None
        self._hasty = choice.hasty and choice.reason == "change"

    def _settled_view(self, things: list[Thing]) -> View | None:
        view = self._recent[-1]
        state = self._unsettled = self._unsettled or _Unsettled(view.at)
        state.large |= max(thing.size for thing in things) >= SMALL_THING
        came = [thing for thing in things if thing.came and not self._is_uncovered(thing)]
        held = any(self._is_held_still(thing, amid_large=state.large) for thing in came)
        if held or (not came and self._moved_since(0).mean() < CALM):
            return view
        overdue = view.at - state.since >= (LARGE_PATIENCE if state.large else SMALL_PATIENCE)
        if not came:
            return view if overdue else None
        cells = np.logical_or.reduce([thing.cells for thing in came])
        if (score := cells.mean() * view.sharpness(cells)) > state.best_score:
            state.best, state.best_score = view, score
        state.shown_for += view.at - self._recent[-2].at
        if not overdue:
            return None
        candidates = (each for each in reversed(self._recent) if each.at >= state.since)
        return max(candidates, key=lambda each: each.sharpness(cells))

    def _is_held_still(self, thing: Thing, *, amid_large: bool = False) -> bool:
        """And in focus: a lens that is still adjusting makes each frame sharper than the last."""
        # The planted foot of someone who walks is small and still too, but not for long.
        quick = thing.size < SMALL_THING and not amid_large
        back, most = (-2, HELD_STILL) if quick else (0, AT_REST)
        if self._moved_since(back)[with_margin(thing.cells)].mean() >= most:
            return False
        before, after = (self._recent[index].sharpness(thing.cells) for index in (-2, -1))
        return after <= 1.2 * before

    def _is_missed(self, since_keyframe: Difference) -> bool:
        """Whether a second witness shows a thing, held still, that the last keyframe lacks.

        The frame of a moment ago is less clouded by movement. After a hasty keyframe, the one
        before it tells whether the blur that was caught has now come to rest.
        """
        view = self._recent[-1]
        if since_keyframe.share < SMALLEST_THING or (self._unsettled and self._unsettled.large):
            return False
        was_hasty = self._hasty and view.at - self._kept_at < REFRESH_AFTER
        witness = self._scenes[-2] if was_hasty else self._recent[0]
        return any(
            thing.came
            and since_keyframe.changed[thing.cells].mean() > 0.6
            and self._is_held_still(thing)
            and not self._is_uncovered(thing)
            for thing in Difference(witness.grid, view.grid).things
        )

    def _is_uncovered(self, thing: Thing) -> bool:
        """Whether it was there all along, behind something that is now leaving."""
        grid = self._recent[-1].grid
        return any(
            Difference(scene.grid, grid).changed[thing.cells].mean() < 0.5
            for scene in list(self._scenes)[:-1]
            if scene.seconds > 1
        )

    def _moved_since(self, index: int) -> Mask:
        return Difference(self._recent[index].grid, self._recent[-1].grid).changed

    def _change_or_return(self, view: View) -> Choice:
        """Only the more usual of two scenes is one to return to; the other is what was shown."""
        *earlier, present = self._scenes
        for scene in reversed(earlier):
            usual = scene.seconds > present.seconds and view.at - scene.seen_at < RETURN_WITHIN
            if usual and not Difference(scene.grid, view.grid).things:
                return Choice(view, "return", scene)
        return Choice(view, "change")
