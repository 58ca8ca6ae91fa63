"""What is in front of the simulated robot: people, and the camera's view."""

import contextlib
import io
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from PIL import Image

from robot_controller.concurrency import now
from robot_controller.simulator.profile import Quirk, Timing

CameraState = Literal["live", "dead", "frozen"]

_FIELD_OF_VIEW = 100.0
_FACE_AT_A_METRE = 0.1
"""Its width, as a share of the frame's."""


@dataclass(frozen=True)
class Visitor:
    """A person in the room."""

    id: str = "user-1"
    distance: float = 1.0
    """In metres."""
    angle: float = 0.0
    """In degrees from straight ahead."""
    speaking: bool = False
    turned: float = 0.0
    """Degrees by which their head is turned aside from the robot, towards greater angles."""

    @property
    def location(self) -> dict[str, float]:
        """With y up and z forward."""
        angle = math.radians(self.angle)
        return {"x": self.distance * math.sin(angle), "y": 0, "z": self.distance * math.cos(angle)}

    @property
    def pose(self) -> dict[str, object]:
        """What both APIs report of them."""
        rotation = {"x": 0, "y": 180 - self.turned, "z": 0}
        return {"id": self.id, "location": self.location, "rotation": rotation}


class Room:
    """The people and the view as they are, and as the robot's tracker and camera report them."""

    def __init__(self, timing: Timing, quirks: set[Quirk], virtual: bool, seed: int) -> None:
        self._timing, self._quirks, self._virtual = timing, quirks, virtual
        # Apart, so that how often a client asks for people does not change who is mistaken.
        self._mistakes, self._noise = random.Random(f"speaking {seed}"), random.Random(seed)
        self.people: list[Visitor] = []
        self._speakers: list[str | None] = []
        self.camera: CameraState = "live"
        self.view: bytes | None = None
        """The JPEG that a live camera sends."""
        self._last_frame: bytes | None = None
        self._arrived: dict[str, float] = {}
        self._departed: dict[str, tuple[Visitor, float]] = {}

    def set_people(self, people: tuple[Visitor, ...]) -> None:
        if Quirk.LINGERING_USERS in self._quirks:
            gone_at = now() + self._timing.scaled(self._timing.linger)
            last_seen = {each.id: self._as_tracked(each) for each in self.people}
            self._departed |= {id: (seen, gone_at) for id, seen in last_seen.items() if seen}
        self._arrived = {each.id: self._arrived.get(each.id, now()) for each in people}
        self._departed = {
            id: (seen, until)
            for id, (seen, until) in self._departed.items()
            if id not in self._arrived and until > now()
        }
        self.people = sorted(people, key=lambda each: each.distance)

    @contextlib.contextmanager
    def speaking(self, who: str | None) -> Iterator[None]:
        """Report this visitor, or else the nearest, as speaking for the length of the block."""
        ids: list[str | None] = [each.id for each in self.people]
        speaker = who or next(iter(ids), None)
        if Quirk.UNRELIABLE_SPEAKING in self._quirks and self._mistakes.random() < 0.1:
            speaker = self._mistakes.choice([id for id in ids if id != speaker] or [None])
        self._speakers.append(speaker)
        try:
            yield
        finally:
            self._speakers.remove(speaker)

    def tracked(self) -> list[Visitor]:
        """The people as the robot's tracker reports them, nearest first."""
        seen = [each for each, until in self._departed.values() if until > now()]
        seen += filter(None, map(self._as_tracked, self.people))
        return sorted(seen, key=lambda each: each.distance)

    def _as_tracked(self, visitor: Visitor) -> Visitor | None:
        if (name := self._tracked_id(visitor)) is None:
            return None
        sign = -1 if Quirk.MIRRORED_X in self._quirks else 1
        noise = self._noise.uniform(-1, 1) if Quirk.JITTERING_USERS in self._quirks else 0
        return replace(
            visitor,
            id=("virtual-" if self._virtual else "") + name,
            distance=visitor.distance + 0.01 * noise,
            angle=sign * visitor.angle,
            turned=sign * visitor.turned + 2 * noise,
            speaking=visitor.speaking or visitor.id in self._speakers,
        )

    def _tracked_id(self, visitor: Visitor) -> str | None:
        if Quirk.FLICKERING_IDS not in self._quirks:
            return visitor.id
        stayed = (now() - self._arrived[visitor.id]) * self._timing.speed
        losses, since = divmod(stayed, self._timing.flicker_every)
        if not losses:
            return visitor.id
        return None if since < self._timing.flicker_gap else f"{visitor.id}{losses:02.0f}"

    def face_of(self, visitor: Visitor) -> dict[str, int] | None:
        """Where a face at that place would be in the camera's frame, in pixels."""
        try:
            width, height = Image.open(io.BytesIO(self._last_frame or b""), formats=["JPEG"]).size
        except OSError:
            return None
        size = round(width * _FACE_AT_A_METRE / max(visitor.distance, 0.3))
        centre = round(width * (0.5 + visitor.angle / _FIELD_OF_VIEW))
        return {"x": centre - size // 2, "y": height // 3 - size // 2, "w": size, "h": size}

    def frame(self) -> bytes | None:
        if self._virtual or self.camera == "dead":
            return None
        if self.camera == "live" or self._last_frame is None:
            self._last_frame = self.view
        return self._last_frame
