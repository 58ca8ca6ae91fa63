"""Keeps count of a participant's way through the protocol."""

from dataclasses import dataclass

from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError
from robot_controller.events import Position
from robot_controller.study.enrolment import Enrolment


@dataclass(frozen=True)
class Line:
    """Speak these words verbatim."""

    text: str


@dataclass(frozen=True)
class Enter:
    """A phase begins. Its settings are the visit's, with the phase's overrides."""

    settings: Settings
    attachments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finish:
    """The protocol is over: speak the closing line, and end the visit."""


Step = Line | Enter | Finish


class Progress:
    """A state machine without I/O that follows one visit through the protocol.

    Its times are seconds from the start of the visit, pauses left out.
    """

    def __init__(self, settings: Settings, enrolment: Enrolment) -> None:
        self._study = settings.study if enrolment.participant is not None else None
        self._turns = 0

    @property
    def closing(self) -> str | None:
        return self._study.closing if self._study else None

    @property
    def question(self) -> str | None:
        """The present one, as it was asked."""
        return None

    @property
    def has_goal(self) -> bool:
        """Whether the model may end this phase."""
        return False

    def begin(self) -> list[Step]:
        return [Line(self._study.opening)] if self._study and self._study.opening else []

    def guidance(self, at: float) -> tuple[str, ...]:
        """What the model must know for its next answer. Asking changes nothing."""
        return ()

    def answered(self, at: float, *, goal_met: bool = False) -> list[Step]:
        """The participant took a turn, and it was answered."""
        self._turns += 1
        limit = self._study.max_turns if self._study else None
        return [Finish()] if limit and self._turns >= limit else self.tick(at)

    def tick(self, at: float) -> list[Step]:
        """Call it regularly, while nobody is in mid-turn."""
        limit = self._study.max_seconds if self._study else None
        return [Finish()] if limit and at >= limit else []

    def next(self, at: float) -> list[Step]:
        raise CommandError("This visit has no phases.")

    def back(self, at: float) -> list[Step]:
        raise CommandError("This visit has no phases.")

    def position(self, at: float) -> Position | None:
        return None
