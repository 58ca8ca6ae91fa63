"""What the robot is to be doing, whether or not it is connected."""

from dataclasses import dataclass, field, replace

from robot_controller.robots.base import Gaze, Person, Setup
from robot_controller.robots.furhat.connection import Target
from robot_controller.robots.waiting import Watched

DEFAULT_SETUP = Setup("en-US")
_AHEAD = (0.0, 0.0, 1.0)
_AWAY = (0.35, 0.15, 1.0)


@dataclass(frozen=True)
class Attention:
    """Where the robot is told to look."""

    target: Target
    nearest: str | None = None
    """A robot may choose the closest person only once, so it is told again when that changes."""


@dataclass
class Wishes:
    """Set the plain fields, and call `update` to bring the watched ones in line."""

    setup: Setup | None = None
    listening: bool = False
    gaze: Gaze | None = None
    people: tuple[Person, ...] = ()
    deafened: bool = False
    """The robot's own speech keeps the microphone closed."""

    microphone: Watched[Setup | None] = field(default_factory=lambda: Watched(None))
    appearance: Watched[Setup | None] = field(default_factory=lambda: Watched(None))
    attention: Watched[Attention | None] = field(default_factory=lambda: Watched(None))
    colour: Watched[str | None] = field(default_factory=lambda: Watched(None))

    def update(self) -> None:
        setup = self.setup
        way_to_listen = replace(setup or DEFAULT_SETUP, voice=None, face=None, speech=None)
        self.microphone.set(way_to_listen if self.listening and not self.deafened else None)
        if setup is not None:
            voice = setup.speech.robot_voice(setup.voice) if setup.speech else setup.voice
            self.appearance.set(Setup(setup.language, voice, setup.face))
        self.attention.set(self._attention())

    def _attention(self) -> Attention | None:
        in_view = [person.id for person in self.people]
        match self.gaze:
            case None:
                return None
            case "ahead":
                return Attention(_AHEAD)
            case "away":
                return Attention(_AWAY)
            case tuple() as point:
                return Attention(point)
            case Person(id=id) if id in in_view:
                return Attention(id)
            case _:
                # With nobody tracked, "closest" could leave the head turned away.
                return Attention(None, in_view[0]) if in_view else Attention(_AHEAD)
