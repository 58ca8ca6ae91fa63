"""What is in front of the simulated robot: people, and the camera's view."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from robot_controller.concurrency import now
from robot_controller.simulator.profile import Quirk, Timing

CameraState = Literal["live", "dead", "frozen"]


@dataclass(frozen=True)
class Visitor:
    id: str = "user-1"
    distance: float = 1.0
    """In metres."""
    angle: float = 0.0
    """In degrees from straight ahead."""
    speaking: bool = False

    @property
    def location(self) -> dict[str, float]:
        """With y up and z forward."""
        angle = math.radians(self.angle)
        return {"x": self.distance * math.sin(angle), "y": 0, "z": self.distance * math.cos(angle)}


class Room:
    def __init__(self, timing: Timing, quirks: set[Quirk], virtual: bool) -> None:
        self._timing, self._quirks, self._virtual = timing, quirks, virtual
        self.people: list[Visitor] = []
        self.speaker: str | None = None
        self.camera: CameraState = "live"
        self._jpeg: bytes | None = None
        self._last_frame: bytes | None = None
        self._arrived: dict[str, float] = {}
        self._departed: dict[Visitor, float] = {}

    def set_people(self, people: tuple[Visitor, ...]) -> None:
        self._arrived = {each.id: self._arrived.get(each.id, now()) for each in people}
        if Quirk.LINGERING_USERS in self._quirks:
            gone_at = now() + self._timing.scaled(self._timing.linger)
            self._departed = {
                each: until
                for each, until in (self._departed | dict.fromkeys(self.people, gone_at)).items()
                if each.id not in self._arrived and until > now()
            }
        self.people = sorted(people, key=lambda each: each.distance)

    def tracked(self) -> list[Visitor]:
        """The people as the robot's tracker reports them, nearest first."""
        seen = [each for each, until in self._departed.items() if until > now()]
        for each in self.people:
            if (name := self._tracked_id(each)) is not None:
                seen.append(
                    replace(each, id=name, speaking=each.speaking or each.id == self.speaker)
                )
        prefix = "virtual-" if self._virtual else ""
        sign = -1 if Quirk.MIRRORED_X in self._quirks else 1
        seen.sort(key=lambda each: each.distance)
        return [replace(each, id=prefix + each.id, angle=sign * each.angle) for each in seen]

    def _tracked_id(self, visitor: Visitor) -> str | None:
        if Quirk.FLICKERING_IDS not in self._quirks:
            return visitor.id
        stayed = (now() - self._arrived[visitor.id]) * self._timing.speed
        losses, since = divmod(stayed, self._timing.flicker_every)
        if not losses:
            return visitor.id
        return None if since < self._timing.flicker_gap else f"{visitor.id}{losses:02.0f}"

    def show(self, jpeg: bytes) -> None:
        self._jpeg = jpeg

    def frame(self) -> bytes | None:
        if self._virtual or self.camera == "dead":
            return None
        if self.camera == "live" or self._last_frame is None:
            self._last_frame = self._jpeg
        return self._last_frame
