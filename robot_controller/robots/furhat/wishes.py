"""What the robot is to be doing, whether or not it is connected."""

from dataclasses import replace

from robot_controller.robots.base import Gaze, Person, Setup
from robot_controller.robots.furhat.connection import Target
from robot_controller.robots.furhat.watched import Watched

DEFAULT_SETUP = Setup("en-US")
_AHEAD = (0.0, 0.0, 1.0)
_AWAY = (0.35, 0.15, 1.0)


class Wishes:
    """Set the plain fields, and call `update` to bring the watched ones in line."""

    def __init__(self) -> None:
        self.setup: Setup | None = None
        self.listening = False
        self.gaze: Gaze | None = None
        self.people: tuple[Person, ...] = ()
        self.deafened = False
        """The robot's own speech keeps the microphone closed."""
        self.microphone: Watched[Setup | None] = Watched(None)
        self.appearance: Watched[Setup | None] = Watched(None)
        self.attention: Watched[tuple[Target, str | None] | None] = Watched(None)
        """Where to look, and who is nearest if it is at them: a robot may choose only once."""
        self.colour: Watched[str | None] = Watched(None)

    def update(self) -> None:
        setup = self.setup
        way_to_listen = replace(setup or DEFAULT_SETUP, voice=None, face=None, speech=None)
        self.microphone.set(way_to_listen if self.listening and not self.deafened else None)
        if setup is not None:
            voice = setup.speech.robot_voice(setup.voice) if setup.speech else setup.voice
            self.appearance.set(Setup(setup.language, voice, setup.face))
        if self.gaze is not None:
            target = self._target()
            self.attention.set((target, self.people[0].id if target is None else None))

    def _target(self) -> Target:
        match self.gaze:
            case "ahead":
                return _AHEAD
            case "away":
                return _AWAY
            case tuple() as point:
                return point
            case Person(id=id) if any(person.id == id for person in self.people):
                return id
        # With nobody tracked, "closest" could leave the head turned away.
        return None if self.people else _AHEAD
