"""Follows people across the robot's changing ids, by where they stand and what they wear."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from robot_controller.robots.base import Person
from robot_controller.vision.base import Outfit

SETTLING = 0.4
"""Seconds that the camera is given to catch up with someone who has appeared or moved."""
_SAME_SPOT = 0.15
"""In metres. Two people cannot stand this close, so one of them has left a lingering report."""
_A_STEP = 0.4
_A_FEW_STEPS = 0.9
_TOO_QUICK_TO_SWAP = 2.0


@dataclass(eq=False)
class Track:
    """One person, for as long as they can be told from others."""

    person: Person
    first_seen: Person
    appeared_at: float
    moved_at: float
    nearest: float = math.inf
    """The nearest that they have been, in metres."""
    lost_at: float | None = None
    outfit: Outfit | None = None
    dressed_as: Person | None = None
    """Where they stood when the outfit was taken."""
    is_known: bool = False
    """It is settled whether they are someone who was there before."""
    is_leaving: bool = False
    """They have said goodbye, so whoever appears next is someone else."""
    may_be_leaving: bool = False
    """They could be one who has said goodbye or walked off, and so are not greeted."""


def apart(one: Person, other: Person) -> float:
    """The metres between two people, or the least that it can be if a bearing is unknown."""
    angle = 0.0 if one.bearing is None or other.bearing is None else one.bearing - other.bearing
    sideways = one.distance * math.sin(math.radians(angle))
    return math.hypot(sideways, one.distance * math.cos(math.radians(angle)) - other.distance)


class Tracker:
    """A state machine without I/O. In doubt, it takes someone who appears for a new person."""

    def __init__(self, memory: float) -> None:
        """Someone who is lost can be found again for `memory` seconds."""
        self._memory = memory
        self._tracks: list[Track] = []
        self._lingering: dict[str, Person] = {}
        self._out_of_touch = False

    @property
    def present(self) -> list[Track]:
        """Nearest first."""
        here = (track for track in self._tracks if track.lost_at is None and track.is_known)
        return sorted(here, key=lambda track: track.person.distance)

    @property
    def remembered(self) -> list[Track]:
        return [track for track in self._tracks if track.is_known]

    @property
    def is_unsure(self) -> bool:
        return any(not track.is_known for track in self._tracks)

    def lose_touch(self, now: float) -> None:
        """Everyone is lost, and remembered until the robot reports again."""
        self.report((), now)
        self._out_of_touch = True

    def report(self, people: Sequence[Person], now: float) -> None:
        self._lingering = {
            person.id: before
            for person in people
            if (before := self._lingering.get(person.id))
            and apart(before, person) < _SAME_SPOT
            and not person.speaking
        }
        reported = {person.id: person for person in people if person.id not in self._lingering}
        for track in [track for track in self._tracks if track.lost_at is None]:
            if person := reported.pop(track.person.id, None):
                if apart(person, track.person) >= _SAME_SPOT / 2:
                    track.moved_at = now
                track.nearest = min(track.nearest, track.person.distance)
                track.person = person
            else:
                self._lose(track, now)
        self._tracks += [Track(person, person, now, now) for person in reported.values()]
        self._drop_lingering(now)
        self._out_of_touch = False

    def review(
        self, now: float, outfit_of: Callable[[Person], Outfit | None], *, at_once: bool = False
    ) -> None:
        """Settle who the newcomers are. With `at_once`, without waiting for the camera."""
        here = [track for track in self._tracks if track.lost_at is None]
        lost = [track for track in self._tracks if track.lost_at is not None]
        for track in here:
            # Only after a move, since the picture of a report that lingers shows the next person.
            is_due = track.dressed_as is None or apart(track.dressed_as, track.person) > _A_STEP
            since = track.moved_at if track.is_known else track.appeared_at
            if is_due and (now - since >= SETTLING or (at_once and not track.is_known)):
                track.outfit = outfit_of(track.person) or track.outfit
                track.dressed_as = track.person if track.outfit or not track.is_known else None
        new = [track for track in here if not track.is_known]
        if new and all(track.dressed_as or not _candidates(track, lost) for track in new):
            self._identify(new, lost)
        if not (self.is_unsure or self._out_of_touch):
            since = now - self._memory
            self._tracks = [t for t in self._tracks if t.lost_at is None or t.lost_at > since]

    def _lose(self, track: Track, now: float) -> None:
        track.lost_at = now
        if not track.is_known:
            self._tracks.remove(track)

    def _drop_lingering(self, now: float) -> None:
        here = [t for t in self._tracks if t.lost_at is None and t.person.bearing is not None]
        for track in here:
            if not track.person.speaking and any(
                other.moved_at > track.moved_at and apart(other.person, track.person) < _SAME_SPOT
                for other in here
            ):
                self._lingering[track.person.id] = track.person
                self._lose(track, now)

    def _identify(self, new: list[Track], lost: list[Track]) -> None:
        pairs = [(track, old) for track in new for old in _candidates(track, lost)]
        pairs.sort(key=lambda pair: apart(pair[0].first_seen, pair[1].person))
        for track, old in pairs:
            crowded = any(_may_have_stepped_up(other, track, old, new) for other in lost)
            if (
                not track.is_known
                and old.lost_at is not None
                and self._is_same(track, old, crowded)
            ):
                track.is_known = True
                if old.is_leaving or _was_walking_off(old, old.lost_at):
                    track.may_be_leaving = True
                else:
                    old.person, old.lost_at, old.moved_at = track.person, None, track.moved_at
                    self._tracks.remove(track)
        for track in new:
            track.is_known = True

    def _is_same(self, new: Track, old: Track, crowded: bool) -> bool:
        if (is_alike := same_clothes(new, old)) is not None:
            return is_alike and not crowded
        gap = new.appeared_at - (old.lost_at or 0)
        if new.person.id == old.person.id:
            return gap <= self._memory  # a robot that has restarted uses its ids again
        return (
            gap <= _TOO_QUICK_TO_SWAP
            and not crowded
            and apart(new.first_seen, old.person) <= _A_STEP
        )


def same_clothes(one: Track, other: Track) -> bool | None:
    return one.outfit.matches(other.outfit) if one.outfit and other.outfit else None


def _was_walking_off(track: Track, lost_at: float) -> bool:
    is_moving = lost_at - track.moved_at < SETTLING
    return track.person.distance > track.nearest + (_A_STEP if is_moving else _A_FEW_STEPS)


def _candidates(track: Track, lost: list[Track]) -> list[Track]:
    return [o for o in lost if apart(o.person, track.first_seen) <= _A_FEW_STEPS]


def _may_have_stepped_up(other: Track, track: Track, old: Track, new: list[Track]) -> bool:
    """Whether `track`, who appeared in the place of `old`, could as well be `other` from behind."""
    return (
        other.lost_at is not None
        and track.appeared_at - other.lost_at <= _TOO_QUICK_TO_SWAP
        and abs(other.person.distance - old.person.distance) > _A_STEP
        and apart(other.person, track.first_seen) < 2 * _A_FEW_STEPS
        and same_clothes(track, other) is not False
        and all(apart(each.first_seen, other.person) > _A_STEP for each in new if each is not track)
    )
