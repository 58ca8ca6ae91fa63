"""What the dialogue needs from a camera."""

from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, Self

from robot_controller.content import Picture
from robot_controller.robots.base import Person

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

KeyframeReason = Literal[
    "change",  # something new is in view; also the first frame
    "return",  # the view went back to one seen a moment ago, as when an object is put down
    "refresh",  # the same scene as the last keyframe, only newer
    "clock",  # taken by the clock, whatever it shows
]


@dataclass(frozen=True)
class Keyframe:
    at: float
    full: Picture
    """At least 512 pixels wide, where the camera allows."""
    small: Picture
    """Stands in for `full` once the frame is history."""
    reason: KeyframeReason = "change"
    glimpse: "Keyframe | None" = None
    """A moment since the last change at which a hand, or a thing like one, was held up."""

    @property
    def shows_nothing_new(self) -> bool:
        """Such a frame matters only while it is the newest."""
        return self.reason in ("refresh", "return")


@dataclass(frozen=True)
class Blind:
    """There is no present view, until the next keyframe."""


class Outfit(Protocol):
    """The colours of someone's clothes. It holds nothing of their face."""

    def matches(self, other: Self) -> bool | None:
        """Whether they are the same clothes, or None if that cannot be told."""
        ...


class Camera(Protocol):
    """A source of frames."""

    def frames(self) -> "AsyncGenerator[bytes | NDArray[np.uint8], None]":
        """The newest frame each time, as a JPEG or BGR pixels. Closing it frees the device."""
        ...


class Sight(Protocol):
    """A camera as the dialogue knows it."""

    def changes(self) -> AsyncIterator[Keyframe | Blind]:
        """Each keyframe, and each loss of the view. There is one reader."""
        ...

    async def look(self, *, afresh: bool = False) -> Keyframe | None:
        """Within milliseconds, a keyframe of this moment if the last one no longer does it justice.

        With `afresh`, one whenever there is a view, and earlier views are forgotten. What it
        returns does not also come from `changes`. Cancelling it is safe.
        """
        ...

    async def closer(self, keyframe: Keyframe, region: str) -> Picture | None:
        """A region of a recent keyframe, such as "top left", in the camera's own pixels."""
        ...

    def outfit(self, person: Person) -> Outfit | None:
        """What they wear in the present view, if there is one. It takes under a millisecond."""
        ...

    def watch(self, wanted: bool) -> None:
        """Open or release the camera. It starts open."""
        ...
