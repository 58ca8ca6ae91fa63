"""Shows the state in the robot's gaze and LED."""

import math

from robot_controller.commands import Look
from robot_controller.concurrency import now
from robot_controller.config.dialogue import ExpressionSettings
from robot_controller.events import State
from robot_controller.robots.base import Gaze, Person, Robot

_OFF = "#000000"


class Expression:
    """Owns the gaze and the LED, which follow the state unless a command holds them."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._gaze: Gaze | None = None
        self._colour: str | None = None
        self._held_gaze: Gaze = "ahead"
        self._gaze_held_until = -math.inf
        self._held_colour: str | None = None

    def hold_gaze(self, look: Look) -> None:
        self._held_gaze, self._gaze_held_until = (look.x, look.y, look.z), now() + look.seconds

    def hold_light(self, colour: str | None) -> None:
        self._held_colour = colour

    def show(self, state: State, settings: ExpressionSettings, addressee: Person | None) -> None:
        colours: dict[State, str] = {
            "listening": settings.listening_colour,
            "thinking": settings.thinking_colour,
            "approval": settings.thinking_colour,
            "speaking": settings.speaking_colour,
        }
        colour = colours.get(state, _OFF) if settings.led else self._colour and _OFF
        colour = self._held_colour or colour
        if colour and colour != self._colour:
            self._colour = colour
            self._robot.light(colour)

        gaze: Gaze | None = addressee or "nearest"
        if now() < self._gaze_held_until:
            gaze = self._held_gaze
        elif not settings.gaze:
            gaze = self._gaze and "ahead"
        elif state in ("paused", "resting"):
            gaze = "ahead"
        elif state in ("thinking", "approval"):
            gaze = "away"
        if gaze and getattr(gaze, "id", gaze) != getattr(self._gaze, "id", self._gaze):
            self._gaze = gaze
            self._robot.look(gaze)
