"""One live connection to a Furhat, whichever API it uses. It keeps no wishes and never retries."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NoReturn

from robot_controller.errors import ControllerError
from robot_controller.robots.base import Abilities, RobotEvent, Setup
from robot_controller.robots.utterance import Utterance

Api = Literal["realtime", "remote"]
Location = tuple[float, float, float]
"""In metres: x sideways, y up and z forward."""
Target = Location | str | None
"""A place, a person's id, or None for whoever is nearest."""


class RobotError(ControllerError):
    pass


class Unreachable(RobotError):
    """The connection could not be made, or was lost."""


class KeyUnanswered(RobotError):
    """The Realtime API is there, but neither accepts nor refuses the key."""


class KeyRefused(RobotError):
    pass


class Refused(RobotError):
    """The robot is there, but did not do what was asked."""


@dataclass(frozen=True)
class Patience:
    """In seconds. A connection attempt and a back-off together stay well under five."""

    connect: float = 2.0
    back_off: float = 1.5
    """The longest pause between attempts."""
    heartbeat: float = 0.5
    """A Realtime connection that leaves five of these unanswered is dead."""
    answer: float = 3.0
    """For a request that the robot can answer at once."""
    synthesis: float = 8.0
    stretch: float = 3.0
    """Beyond the end silence, for a recogniser that noticed a voice and says no more."""
    voices: float = 5.0
    """Before the first new search for a missing voice."""


@dataclass(frozen=True)
class Voice:
    id: str
    name: str
    language: str


@dataclass(frozen=True)
class Faces:
    """The Remote API tells neither."""

    current: str | None = None
    available: tuple[str, ...] = ()


class Connection(ABC):
    """Any method may raise `Unreachable` or `Refused`, and may be cancelled."""

    api: Api
    abilities: Abilities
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

    @abstractmethod
    async def stop_camera(self) -> None: ...

    @abstractmethod
    async def listen(self, setup: Setup) -> None:
        """Listen until the robot ends it. Cancelling does not close the microphone."""

    @abstractmethod
    async def stop_listening(self) -> None: ...

    @abstractmethod
    async def say(self, utterance: Utterance) -> None:
        """Speak it, keeping its progress current. Cancelling does not stop the sound."""

    @abstractmethod
    async def hush(self, utterance: Utterance) -> None:
        """Stop the sound, and settle how much of it came out."""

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


def without_status_words(text: str) -> str:
    if text.strip() in ("SILENCE", "INTERRUPTED", "FAILED"):
        return ""
    return " ".join(re.sub(r"\bNOMATCH\b", "", text).split())
