"""What the dialogue needs from a robot. Back ends only translate; they decide nothing."""

from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Literal, Protocol

from robot_controller.audio.clip import Clip
from robot_controller.config.voice import VoiceSettings

LONGEST_LISTEN = 60.0
"""The seconds within which a robot that reports no voice ends each listen, with a transcript."""


@dataclass(frozen=True)
class Abilities:
    """What a robot can do over its present connection."""

    interruptible: bool = False
    """It can listen while it speaks, and reports which words it got out."""
    gestures: frozenset[str] = frozenset()
    voiced: bool = True
    """False if it only writes: a silence then needs no filler, and does not end a visit."""
    queues: bool = False
    """Calls to `say` may overlap and are spoken in order, each with its `WordReached` events."""
    reports_voice: bool = True
    """False if it tells nothing of speech until the final transcript."""
    plays_sound: bool = False
    """It has `play`."""


@dataclass(frozen=True)
class Connected:
    """The robot can be used from now on."""

    abilities: Abilities = Abilities()


@dataclass(frozen=True)
class Disconnected:
    """The back end is already trying again."""


@dataclass(frozen=True)
class VoiceHeard:
    """Someone began to speak. A `Transcript` with `final` set should follow."""


@dataclass(frozen=True)
class Transcript:
    """One stretch of speech so far, without earlier stretches and never a status word.

    A final one may be empty: the sound was not words.
    """

    text: str
    final: bool = True
    silence: float = 0.0
    """For a final one, the seconds of silence that the recogniser waited for."""
    listening_since: float | None = None
    """From a robot that sends no `VoiceHeard`: when the listen that caught it began."""


@dataclass(frozen=True)
class SoundStarted:
    """The text given to `say` became audible."""


@dataclass(frozen=True)
class WordReached:
    """The voice has come to this word, counted by spaces from 0, of the text that is audible."""

    index: int


@dataclass(frozen=True)
class Person:
    """Someone whom the robot sees."""

    id: str
    distance: float
    """In metres."""
    speaking: bool = False
    bearing: float | None = None
    """In degrees from straight ahead. Which side is positive depends on the robot."""
    turned: float | None = None
    """Degrees by which their head is turned aside from the robot, towards greater bearings."""
    box: tuple[float, float, float, float] | None = None
    """Their face in the robot's camera: left, top, width and height, as shares of the frame."""


@dataclass(frozen=True)
class PeopleSeen:
    """Who is in view now, nearest first. It holds until the next report."""

    people: tuple[Person, ...]


@dataclass(frozen=True)
class Sound:
    """One stretch of time on two channels, each 16-bit little-endian mono and equally long."""

    microphone: bytes
    speaker: bytes


RobotEvent = (
    Connected | Disconnected | VoiceHeard | Transcript | SoundStarted | WordReached | PeopleSeen
)

Gaze = Literal["nearest", "away", "ahead"] | Person | tuple[float, float, float]
"""A point is in metres from the robot: x sideways, y up and z forward."""


@dataclass(frozen=True)
class Setup:
    """How the robot is to listen, sound and look."""

    language: str
    """A tag such as `sv-SE`, for recognition and for choosing a voice."""
    voice: str | None = None
    face: str | None = None
    end_silence: float = 0.7
    interruptions: bool = False
    """Keep listening while speaking. Otherwise the microphone closes for as long as sound plays."""
    other_languages: tuple[str, ...] = ()
    """Recognise these as well."""
    phrases: tuple[str, ...] = ()
    """Names that the recogniser should expect."""
    speech: VoiceSettings | None = None
    """Chooses the engine that makes the sound. Without it, the robot does."""


class Robot(Protocol):
    """Subclass it and write `events` and `say`; the rest is optional.

    The plain methods never wait or fail. Apart from `hush` and `gesture` they state a wish, which
    the back end keeps true, also after it reconnects.
    """

    def events(self) -> AsyncIterator[RobotEvent]:
        """What happens, starting with `Connected`. There is one reader."""
        ...

    async def say(self, text: str) -> str:
        """Speak plain text, and return the words that were really spoken once it is over.

        Calls overlap only with `Abilities.queues`. It does not raise and has its own deadline:
        after `hush`, a lost connection or a failed voice it returns fewer words, or none.
        Cancelling it is safe.
        """
        ...

    async def play(self, clip: Clip) -> str:
        """Like `say`, for sound that is still growing, along with its `text`."""
        return ""

    async def run(self) -> None:
        """Stay connected until cancelled; then stop speech, listening and the LED within 1 s."""
        return

    def hush(self) -> None:
        """Stop speaking, so that every running `say` returns at once."""
        return

    def prepare(self, text: str) -> None:
        """A hint, which makes no sound: this text may be the next to be said."""
        return

    def forget(self) -> None:
        """The visit is over: drop whatever is kept of its speech."""
        return

    def listen(self, wanted: bool) -> None:
        """Keep the microphone open, through silences and final transcripts, or close it."""
        return

    def look(self, gaze: Gaze) -> None:
        """Turn the eyes and head."""
        return

    def gesture(self, name: str) -> None:
        """Start one of `Abilities.gestures`."""
        return

    def light(self, colour: str) -> None:
        """Set the LED to `#RRGGBB`."""
        return

    def set_up(self, setup: Setup) -> None:
        """Take on a language, voice, face and way of listening."""
        return

    async def has_camera(self) -> bool:
        """Wait until it is known. True for a real robot even if its feed is dead."""
        return False

    async def frames(self) -> AsyncGenerator[bytes, None]:
        """The newest JPEG each time, across reconnections. It streams only while it is read."""
        return
        yield

    async def sound(self, sample_rate: int) -> AsyncGenerator[Sound, None]:
        """What it hears and says, across reconnections. It streams only while it is read."""
        return
        yield
