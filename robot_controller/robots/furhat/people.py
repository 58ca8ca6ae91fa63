"""Reads a Furhat's reports of people, and passes on only what is news."""

import io
import math
from dataclasses import dataclass

from PIL import Image

from robot_controller.robots.base import Person

Box = tuple[float, float, float, float]

_USUAL_FRAME = (640, 480)
# Smaller changes are the tracker's noise.
_STEP = 0.1
_BEARING_STEP = 5.0
_TURN_STEP = 10.0
_BOX_STEP = 0.05

_FROZEN_AFTER = 1.0
_LONGEST_LINGER = 5.0
_JITTERS_OF_PROOF = 10


def read_person(user: object, box: Box | None = None) -> Person | None:
    """Read one user as either API reports them."""
    if not isinstance(user, dict) or not isinstance(id := user.get("id"), str):
        return None
    distance, bearing, turned = None, None, None
    if place := numbers(user.get("location"), "x", "z"):
        distance, bearing = math.hypot(*place), math.degrees(math.atan2(*place))
    if given := numbers(user, "distance"):
        (distance,) = given
    # A head that faces the robot has 180, wherever it is. All zeros mean that it is not known.
    if (rotation := numbers(user.get("rotation"), "x", "y", "z")) and any(rotation):
        turned = 180 - rotation[1] % 360
    if distance is None:
        return None
    return Person(id, distance, user.get("speaking") is True, bearing, turned, box)


def read_box(pixels: object, jpeg: bytes) -> Box | None:
    """Read a face's box in this frame, or in one of the usual size if there is none."""
    if not (box := numbers(pixels, "x", "y", "w", "h")):
        return None
    try:
        width, height = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).size  # only its header
    except (OSError, Image.DecompressionBombError):
        width, height = _USUAL_FRAME
    x, y, w, h = box
    left, right = max(x / width, 0), min((x + w) / width, 1)
    top, bottom = max(y / height, 0), min((y + h) / height, 1)
    return (left, top, right - left, bottom - top) if left < right and top < bottom else None


def numbers(fields: object, *keys: str) -> tuple[float, ...]:
    """The values of these keys if all are sensible numbers, or else nothing."""
    values = [fields.get(key) for key in keys] if isinstance(fields, dict) else []
    found = tuple(v for v in values if isinstance(v, int | float) and abs(v) < 1e15)
    return found if len(found) == len(keys) else ()


@dataclass(frozen=True)
class _Pose:
    person: Person
    since: float


class Tracker:
    """Follows who is in view over one connection. It does no I/O.

    A real robot goes on reporting a person who has left, without change, for a few seconds. People
    who are really there never keep that still, so once this robot's reports have been seen to
    jitter, a frozen person counts as gone.
    """

    def __init__(self) -> None:
        self._told: tuple[Person, ...] | None = None
        self._poses: dict[str, _Pose] = {}
        self._jitters = 0

    def news(self, people: tuple[Person, ...], at: float) -> tuple[Person, ...] | None:
        """Who is in view, nearest first, or None if that has not materially changed."""
        self._poses = {person.id: self._follow(person, at) for person in people}
        present = [person for person in people if not self._is_frozen(person, at)]
        present.sort(key=lambda person: person.distance)
        told = self._told
        if told is not None and len(told) == len(present) and not any(map(_differ, told, present)):
            return None
        self._told = tuple(present)
        return self._told

    def _follow(self, person: Person, at: float) -> _Pose:
        if (pose := self._poses.get(person.id)) is None:
            return _Pose(person, at)
        if _place(pose.person) == _place(person):
            if at - pose.since > _LONGEST_LINGER:
                self._jitters = 0  # on this robot, people who stay can be still
            return pose
        if at - pose.since < _FROZEN_AFTER and not _differ(pose.person, person):
            self._jitters += 1
        return _Pose(person, at)

    def _is_frozen(self, person: Person, at: float) -> bool:
        # The virtual Furhat's people jitter while they are dragged, and then stand still.
        is_tracked = self._jitters >= _JITTERS_OF_PROOF and not person.id.startswith("virtual-")
        return is_tracked and at - self._poses[person.id].since >= _FROZEN_AFTER


def _place(person: Person) -> tuple[float | None, ...]:
    return person.distance, person.bearing, person.turned


def _differ(old: Person, new: Person) -> bool:
    def moved(before: float | None, after: float | None, step: float) -> bool:
        return before != after if before is None or after is None else abs(after - before) >= step

    edges = zip(old.box or (None,) * 4, new.box or (None,) * 4, strict=True)
    return (
        (old.id, old.speaking) != (new.id, new.speaking)
        or moved(old.distance, new.distance, _STEP)
        or moved(old.bearing, new.bearing, _BEARING_STEP)
        or moved(old.turned, new.turned, _TURN_STEP)
        or any(moved(before, after, _BOX_STEP) for before, after in edges)
    )
