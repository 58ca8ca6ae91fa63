"""Chooses the frames worth keeping. No I/O and no clock: views go in, choices come out."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from robot_controller.vision.base import KeyframeReason
from robot_controller.vision.difference import Difference, Mask, View
from robot_controller.vision.images import Pixels

STILL = 0.3
"""A new thing has settled when less than this share of it moved since the frame before."""
SMALL_THING = 0.04
SMALL_PATIENCE = 0.55
LARGE_PATIENCE = 2.5
"""Seconds to wait for a thing to settle: one that is waved about, and a person walking in."""
REARRANGED = 0.15
"""The share of the frame beyond which mere movement makes the last keyframe misleading."""
REARRANGED_AFTER = 5.0
REFRESH = 0.002
REFRESH_AFTER = 1.5
RETURN_WITHIN = 30.0


@dataclass(frozen=True)
class Choice:
    view: View
    reason: KeyframeReason
    back_to: "_Scene | None" = None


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


class ByChange:
    def __init__(self) -> None:
        self._scenes: deque[_Scene] = deque(maxlen=4)
        """The last keyframe's, after those that led up to it."""
        self._recent: deque[View] = deque(maxlen=3)
        self._kept_at = 0.0
        self._unsettled_since: float | None = None

    def offer(self, view: View) -> Choice | None:
        if self._scenes and self._scenes[-1].grid.shape != view.grid.shape:
            self._scenes.clear()
        if not self._scenes:
            self._recent.clear()
            self._recent.append(view)
            return Choice(view, "change")
        self._recent.append(view)
        scene = self._scenes[-1]
        difference = Difference(scene.grid, view.grid)
        if difference.new_things:
            return self._once_settled(difference.new_things)
        self._unsettled_since = None
        scene.seconds += view.at - self._recent[-2].at
        scene.seen_at = view.at
        rearranged = difference.share > REARRANGED and view.at - self._kept_at > REARRANGED_AFTER
        if rearranged and _is_still(difference.changed, self._motion()):
            return Choice(view, "refresh")
        return None

    def look(self, *, refresh: bool) -> Choice | None:
        view = self._recent[-1]
        if self._unsettled_since is not None:
            return self._change_or_return(view)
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
        self._kept_at, self._unsettled_since = view.at, None
        if not self._recent:
            self._recent.append(view)

    def _once_settled(self, things: list[Mask]) -> Choice | None:
        previous, view = self._recent[-2], self._recent[-1]
        if self._unsettled_since is None:
            self._unsettled_since = view.at
        motion = self._motion()
        for thing in things:
            if _is_still(thing, motion) and view.sharpness(thing) <= 1.2 * previous.sharpness(
                thing
            ):
                return self._change_or_return(view)
        everything = np.logical_or.reduce(things)
        patience = SMALL_PATIENCE if everything.mean() < SMALL_THING else LARGE_PATIENCE
        if view.at - self._unsettled_since < patience:
            return None
        candidates = (each for each in self._recent if each.at >= self._unsettled_since)
        return self._change_or_return(max(candidates, key=lambda each: each.sharpness(everything)))

    def _motion(self) -> Mask:
        return Difference(self._recent[-2].grid, self._recent[-1].grid).changed

    def _change_or_return(self, view: View) -> Choice:
        """Only the more usual of two scenes is one to return to; the other is what was shown."""
        *earlier, present = self._scenes
        for scene in reversed(earlier):
            usual = scene.seconds > present.seconds and view.at - scene.seen_at < RETURN_WITHIN
            if usual and not Difference(scene.grid, view.grid).new_things:
                return Choice(view, "return", scene)
        return Choice(view, "change")


def _is_still(thing: Mask, motion: Mask) -> bool:
    around = cv2.dilate(thing.view(np.uint8), np.ones((3, 3), np.uint8)).astype(bool)
    return bool(motion[around].mean() < STILL)
