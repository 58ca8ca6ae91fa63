"""Shows the state in the robot's gaze and LED."""

from collections.abc import Sequence

from robot_controller.config.dialogue import ExpressionSettings
from robot_controller.events import State
from robot_controller.robots.base import Gaze, Person, Robot

_OFF = "#000000"


class Expression:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._speaker: Person | None = None
        self._gaze: Gaze | None = None
        self._colour: str | None = None

    def people(self, people: Sequence[Person]) -> None:
        """In a group, the last one who spoke holds the robot's attention."""
        talking = [person for person in people if person.speaking]
        present = {person.id for person in people}
        if len(people) < 2:
            self._speaker = None
        elif self._speaker is None or self._speaker.id not in {p.id for p in talking}:
            still_here = self._speaker if self._speaker and self._speaker.id in present else None
            self._speaker = talking[0] if talking else still_here

    def show(self, state: State, settings: ExpressionSettings) -> None:
        colours: dict[State, str] = {
            "listening": settings.listening_colour,
            "thinking": settings.thinking_colour,
            "approval": settings.thinking_colour,
            "speaking": settings.speaking_colour,
        }
        colour = colours.get(state, _OFF) if settings.led else self._colour and _OFF
        if colour and colour != self._colour:
            self._colour = colour
            self._robot.light(colour)

        gaze: Gaze | None = self._speaker or "nearest"
        if not settings.gaze:
            gaze = self._gaze and "ahead"
        elif state == "paused":
            gaze = "ahead"
        elif state in ("thinking", "approval"):
            gaze = "away"
        if gaze and gaze != self._gaze:
            self._gaze = gaze
            self._robot.look(gaze)
