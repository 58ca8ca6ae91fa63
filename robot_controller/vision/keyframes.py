"""Chooses the frames worth keeping. No I/O and no clock: views go in, choices come out."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from robot_controller.vision.base import KeyframeReason
from robot_controller.vision.difference import SMALLEST_THING, Difference, Thing, View, with_margin
from robot_controller.vision.images import Pixels

SMALL_THING = 0.03
"""A share of the frame. Less is something held up; more may be a person."""

# Shares of a thing.
HELD_STILL = 0.3
"""What may have moved of a small thing since the frame before."""
AT_REST = 0.15
"""What may have moved of a large thing over the last few frames."""
GONE = 0.6
"""What must have changed of the place where a thing was."""

# Seconds.
PATIENCE = 0.45
"""How long a thing that moves is given to come to rest, once it is all in view."""
LONGEST_PASSAGE = 5.0
"""What has been moving about for this long belongs to the scene."""
REFRESH_AFTER = 1.5
RETURN_WITHIN = 30.0


@dataclass(frozen=True)
class Choice:
    """A view that is worth keeping, and why."""

    view: View
    reason: KeyframeReason
    back_to: "_Scene | None" = None
    passing: Sequence[Thing] = ()
    """What it shows that has not come to rest."""
    glimpse: View | None = None
    """An earlier view of a hand, or a thing like one, that was held still and has gone since."""


@dataclass(frozen=True)
class _Held:
    """The last view in which hands, or things like them, were held still."""

    view: View
    hands: Sequence[Thing]
    is_shown: bool
    """Whether a refresh has had them."""


class ByClock:
    """Keeps a frame every so many seconds, whatever it shows."""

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
    """Keeps a frame when something has come or gone.

    Frames are compared with the last scene that was at rest. What merely passes through is kept
    once, and never becomes part of that scene, where it would hide the next thing of its colour.

    A small thing of the colour of skin cannot be told from a hand, so neither is a change. But the
    last one that was held still is remembered for the next look, and the model can tell.
    """

    def __init__(self) -> None:
        self._scenes: deque[_Scene] = deque(maxlen=6)
        """The present one, after those that led up to it."""
        self._recent: deque[View] = deque(maxlen=4)
        self._kept: Choice | None = None
        self._things: list[Thing] = []
        """By which the newest frame differs from the scene."""
        self._size = 0.0
        """The most that news has covered since the last keyframe."""
        self._grew_at = 0.0
        self._held: _Held | None = None

    def offer(self, view: View) -> Choice | None:
        """Take in the next frame."""
        if self._kept is None or self._kept.view.grid.shape != view.grid.shape:
            self._kept, self._held, self._recent = None, None, deque([view], self._recent.maxlen)
            return Choice(view, "change")
        self._recent.append(view)
        scene, kept = self._scenes[-1], self._kept
        difference = Difference(scene.grid, view.grid)
        earlier, self._things = self._things, difference.things
        if hands := self._unmoved(difference.hands, since=self._recent[0]):
            is_shown = bool(self._held and self._held.is_shown and not self._has_gone(self._held))
            self._held = _Held(view, hands, is_shown)
        if not self._things and not kept.passing:
            if self._is_hidden_by_movement(difference):
                return Choice(view, "change")
            self._size = 0
            scene.seconds += view.at - self._recent[-2].at
            scene.seen_at = view.at
            return None
        if not self._things:
            return None if earlier else Choice(view, "return", scene)
        is_staying = view.at - max(scene.seen_at, kept.view.at) > LONGEST_PASSAGE
        if is_staying or all(map(self._is_at_rest, self._things)):
            if self._has_news() or self._unmoved(self._things, since=kept.view) != self._things:
                return self._choice(passing=())
            self.keep(replace(self._choice(passing=()), view=kept.view))
            return None
        if not (self._has_news() and any(thing.came for thing in self._things)):
            self._size = 0
            return None
        if (size := sum(thing.size for thing in self._things)) > 1.25 * self._size:
            self._size, self._grew_at = size, view.at
        news = [thing for thing in self._things if not any(map(thing.resembles, kept.passing))]
        is_held = any(thing.came and self._is_at_rest(thing) for thing in news)
        is_due = is_held or view.at - self._grew_at > PATIENCE
        return self._choice(self._things) if is_due else None

    def look(self, *, refresh: bool) -> Choice | None:
        """The newest frame, if it should not wait. This changes nothing."""
        if self._kept is None:
            return None
        view, kept = self._recent[-1], self._kept
        if self._has_news():
            return self._choice(self._things)
        if kept.passing and not self._things:
            return Choice(view, "return", self._scenes[-1])
        if refresh and (held := self._held):
            if self._has_gone(held):
                return Choice(view, "refresh", passing=kept.passing, glimpse=held.view)
            if not held.is_shown:
                return Choice(view, "refresh", passing=kept.passing)
        is_old = refresh and view.at - kept.view.at > REFRESH_AFTER
        if is_old and Difference(kept.view.grid, view.grid).share:
            return Choice(view, "refresh", passing=kept.passing)
        return None

    def keep(self, choice: Choice) -> None:
        view = choice.view
        if self._kept is None:
            self._scenes.clear()
        self._kept, self._size = choice, 0
        is_held = choice.reason == "refresh" and not choice.glimpse
        self._held = replace(self._held, is_shown=True) if self._held and is_held else None
        if choice.passing:
            return
        self._things = []
        if choice.reason == "change":
            self._scenes.append(_Scene(view.grid, view.at))
        # What was put down is forgotten, so that it is news when it is held up again.
        while choice.back_to and self._scenes[-1] is not choice.back_to:
            self._scenes.pop()
        # A refresh may hold a thing too new to have been noticed, which must not become scenery.
        self._scenes[-1].grid = (self._recent[0] if choice.reason == "refresh" else view).grid

    def _has_news(self) -> bool:
        shown = self._kept.passing if self._kept else ()
        return len(self._things) > len(shown) or not all(
            any(map(thing.resembles, shown)) for thing in self._things
        )

    def _is_hidden_by_movement(self, since_scene: Difference) -> bool:
        """Whether a thing shows against the frame of a moment ago, from which less has moved."""
        return since_scene.share >= SMALLEST_THING and any(
            thing.came and since_scene.changed[thing.cells].mean() > 0.6 and self._is_at_rest(thing)
            for thing in Difference(self._recent[0].grid, self._recent[-1].grid).things
        )

    def _unmoved(self, things: Sequence[Thing], since: View) -> list[Thing]:
        if not things:
            return []
        moved = Difference(since.grid, self._recent[-1].grid).changed
        return [thing for thing in things if moved[with_margin(thing.cells)].mean() < HELD_STILL]

    def _has_gone(self, held: _Held) -> bool:
        moved = Difference(held.view.grid, self._recent[-1].grid).changed
        return any(moved[hand.cells].mean() > GONE for hand in held.hands)

    def _is_at_rest(self, thing: Thing) -> bool:
        """And in focus: a lens that is still adjusting makes each frame sharper than the last."""
        # The planted foot of someone who walks is small and still too, but not for long.
        is_quick = all(each.size < SMALL_THING for each in (thing, *self._things))
        back, most = (-2, HELD_STILL) if is_quick else (0, AT_REST)
        moved = Difference(self._recent[back].grid, self._recent[-1].grid).changed
        if moved[with_margin(thing.cells)].mean() >= most:
            return False
        before, after = (self._recent[index].sharpness(thing.cells) for index in (-2, -1))
        return after <= 1.2 * before

    def _choice(self, passing: Sequence[Thing]) -> Choice:
        """Only the more usual of two scenes is one to return to; the other is what was shown."""
        view = self._recent[-1]
        *earlier, present = self._scenes
        for scene in reversed(earlier):
            usual = scene.seconds > present.seconds and view.at - scene.seen_at < RETURN_WITHIN
            if usual and not Difference(scene.grid, view.grid).things:
                return Choice(view, "return", scene)
        return Choice(view, "change", passing=passing)


Selector = ByChange | ByClock
"""A choice counts only once it is passed to `keep`, so one that is dropped is made again."""
