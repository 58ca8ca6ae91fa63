"""One live connection to a Furhat, whichever API it uses. It keeps no wishes and never retries."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, NoReturn

from robot_controller.audio.clip import Clip
from robot_controller.errors import ControllerError
from robot_controller.robots.base import Abilities, RobotEvent, Setup, Sound
from robot_controller.robots.furhat.utterance import Utterance

Api = Literal["realtime", "remote"]
Faculty = Literal["listening", "recognition", "speech"]
Location = tuple[float, float, float]
"""In metres: x sideways, y up and z forward."""
Target = Location | str | None
"""A place, a person's id, or None for whoever is nearest."""

MAX_MESSAGE_BYTES = 32_000_000


class RobotError(ControllerError):
    """The robot cannot be used. The message names the cause and the fix."""


class Unreachable(RobotError):
    """The connection could not be made, or was lost."""

    def __init__(self, message: str, cause: BaseException | None = None) -> None:
        super().__init__(message)
        while cause is not None and not isinstance(cause, OSError):
            cause = cause.reason if isinstance(cause, Unreachable) else cause.__cause__
        self.reason: OSError | None = cause
        """What the operating system said."""


class KeyRefused(RobotError):
    """The Realtime API wants a key, or another one."""


class Refused(RobotError):
    """The robot is there, but did not do what was asked."""


@dataclass(frozen=True)
class Patience:
    """Waits, in seconds. A connection attempt and a back-off together stay well under five."""

    connect: float = 2.0
    back_off: float = 1.5
    """The longest pause between attempts."""
    heartbeat: float = 0.5
    """A Realtime connection that leaves five of these unanswered is dead."""
    answer: float = 3.0
    """For a request that the robot can answer at once."""
    synthesis: float = 8.0
    renewal: float = 60.0
    """A listen that has heard nothing for this long is begun afresh."""
    voices: float = 5.0
    """Before the first new search for a missing voice."""
    better_api: float = 5.0
    """Before the second try to get back from the Remote API to the Realtime API."""


@dataclass(frozen=True)
class Voice:
    """One of the robot's own voices."""

    id: str
    name: str
    language: str


@dataclass(frozen=True)
class Faces:
    """The face in use, and those that the robot has. The Remote API tells neither."""

    current: str | None = None
    available: tuple[str, ...] = ()


class Connection(ABC):
    """Any method may raise `Unreachable` or `Refused`, and may be cancelled."""

    api: Api
    abilities: Abilities
    plays_sound = False
    """Whether `play` is worth trying."""
    listens_for_ever = False
    """Whether a listen stays open through silence."""
    emit: Callable[[RobotEvent], None] = staticmethod(lambda event: None)
    """Set it to receive what is heard and seen."""

    @property
    def reports_sound(self) -> bool:
        """Whether an utterance that has not `started` is known to be silent."""
        return True

    @abstractmethod
    async def is_virtual(self) -> bool:
        """Whether this is the SDK's robot, which has no camera. In doubt, it is not."""

    @abstractmethod
    async def watch(self) -> NoReturn:
        """Report people, until the connection is found dead."""

    @abstractmethod
    async def stream_camera(self, deliver: Callable[[bytes], None]) -> NoReturn:
        """Deliver each JPEG, and keep trying while the camera is dead."""

    async def stop_camera(self) -> None:
        """End a stream that does not end when its reader is cancelled."""
        return

    @abstractmethod
    async def stream_sound(
        self, sample_rate: int, deliver: Callable[[Sound, int], None]
    ) -> NoReturn:
        """Deliver what it hears and says, with the rate that it came at."""

    async def stop_sound(self) -> None:
        """Like `stop_camera`."""
        return

    @abstractmethod
    async def listen(self, setup: Setup) -> None:
        """Listen until the robot ends it. Cancelling does not close the microphone."""

    @abstractmethod
    async def stop_listening(self) -> None: ...

    @abstractmethod
    async def send_text(self, utterance: Utterance, *, queued: bool) -> None:
        """Hand it to the robot's voice, behind what that has or in its place.

        It is marked as sent, unless it was over before it could be.
        """

    @abstractmethod
    async def follow(self, utterance: Utterance) -> None:
        """Keep its progress current until it ends. Cancelling does not stop the sound."""

    async def play(self, utterance: Utterance, clip: Clip) -> None:
        """Stream its sound, and keep its progress current until that ends."""
        raise Refused("This API does not play streamed sound.")

    @abstractmethod
    async def hush(self, utterance: Utterance) -> None:
        """Stop all speech, and settle how much came out of this, the first."""

    @abstractmethod
    async def look(self, target: Target) -> None: ...

    @abstractmethod
    async def gesture(self, name: str) -> None: ...

    @abstractmethod
    async def light(self, colour: str) -> None: ...

    @abstractmethod
    async def voices(self) -> tuple[str | None, list[Voice]]:
        """The id of the voice in use, where the API tells, and all that are available now."""

    @abstractmethod
    async def set_voice(self, voice: Voice) -> None: ...

    @abstractmethod
    async def request_voice(self, setup: Setup) -> None:
        """Ask for a voice as the settings name it, of a robot that lists none."""

    @abstractmethod
    async def faces(self) -> Faces: ...

    @abstractmethod
    async def set_face(self, face: str) -> None: ...

    @abstractmethod
    async def rest(self) -> None:
        """Stop speech and listening, and put out the LED."""


async def quietly(request: Awaitable[None]) -> None:
    """A refused glance or gesture is not worth the operator's attention."""
    with contextlib.suppress(Refused):
        await request


def without_status_words(text: str) -> str:
    if text.strip() in ("SILENCE", "INTERRUPTED", "FAILED"):
        return ""
    return " ".join(re.sub(r"\bNOMATCH\b", "", text).split())
