"""Keeps count of a participant's way through the protocol."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from robot_controller.config.settings import Settings
from robot_controller.config.study import Phase, StudySettings, mode_set_in
from robot_controller.errors import CommandError
from robot_controller.events import Mode, Position
from robot_controller.study.enrolment import Bookmark, Enrolment
from robot_controller.study.variables import Variables

SECONDS_TO_ANSWER = 8.0
"""Once time is up, someone who has just been asked something may still begin within this long."""

# These come last in the prompt, where no cache helps, so every word of them adds to the gap.
_FOLLOW_UP = "You may ask one short follow-up to “{question}”"
_GOAL = "Only once {goal}, begin with [Next], {then}"
_ANSWERED_IN_FULL = "they have answered in full"
_LAST = "Last reply {of}: {then}"
_ASK_NOTHING = "acknowledge briefly and ask nothing. A prepared line follows."
_SAY_GOODBYE = "respond briefly, ask nothing and say goodbye."
_LEAD_IN = "respond briefly, then begin on this: {prompt}"


@dataclass(frozen=True)
class Line:
    """Speak these words verbatim."""

    text: str


@dataclass(frozen=True)
class Enter:
    """A phase begins. Its settings are the visit's, with the phase's overrides."""

    settings: Settings
    attachments: tuple[str, ...] = ()
    mode: Mode | None = None
    """The wizard's, if the phase itself sets one."""


@dataclass(frozen=True)
class Finish:
    """The protocol is over: speak the closing line, and end the visit."""


Step = Line | Enter | Finish


class _Stop(NamedTuple):
    """A question, or a phase that has none. Both are numbered from 1."""

    phase: Phase
    phase_number: int
    question: int | None = None


@dataclass
class _Limit:
    """The turns that are left of the visit, a phase or a question, and when its time is up."""

    turns: float = math.inf
    deadline: float = math.inf

    def is_reached(self, at: float, turns: int = 0) -> bool:
        """At that time, and after that many more turns."""
        return self.turns <= turns or at >= self.deadline


class Progress:
    """A state machine without I/O that follows one visit through the protocol.

    Its times are seconds from the start of the visit, pauses left out. Its settings are those of
    the visit's condition. An anonymous visit has no protocol.
    """

    def __init__(self, settings: Settings, enrolment: Enrolment) -> None:
        enrolled = enrolment.participant is not None
        self._settings = settings
        self._study = settings.study if enrolled else StudySettings()
        self._variables = Variables(settings, enrolment)
        self._resume_at = enrolment.resume_at
        phases = settings.phases_in(enrolment.session or 1) if enrolled else ()
        self._stops = [
            _Stop(phase, number, question)
            for number, phase in enumerate(phases, 1)
            for question in range(1, len(phase.questions) + 1) or [None]
        ]
        self._place = 0
        self._finished = False
        self._visit_limit = _Limit(
            self._study.max_turns or math.inf, self._study.max_seconds or math.inf
        )
        self._phase_limit, self._stop_limit = _Limit(), _Limit()
        self._stop_began = self._ticked_at = 0.0
        self._answer_due = 0.0
        """Until when an answer is waited for. Infinite while the robot is still asking."""

    @property
    def closing(self) -> str | None:
        return self._study.closing and self.fill(self._study.closing)

    @property
    def question(self) -> str | None:
        """The present one, as it was asked."""
        if (stop := self._stop) is None or stop.question is None:
            return None
        return self.fill(stop.phase.questions[stop.question - 1].ask)

    @property
    def has_goal(self) -> bool:
        """Whether the model may end this phase or question."""
        return self._goal is not None

    def fill(self, text: str) -> str:
        """Put the participant's values in the `{name}` places of a line, prompt or persona."""
        return self._variables.fill(text)

    def begin(self) -> list[Step]:
        opening: list[Step] = []
        if self._study.opening and self._resume_at is None:
            opening = [Line(self.fill(self._study.opening))]
        if not self._stops:
            return opening
        enter, *lines = self._go_to(self._place_of(self._resume_at), 0.0, afresh=True)
        return [enter, *opening, *lines]

    def guidance(self, at: float, *, answering: bool = True) -> tuple[str, ...]:
        """What the model must know for its next answer. Asking changes nothing."""
        prompts = (self._study.prompt, self._stop.phase.prompt if self._stop else None)
        notes = [self.fill(prompt) for prompt in prompts if prompt]
        if not answering:  # it speaks unasked, so no turn is counted and no line follows
            return tuple(notes)
        following = self._following(at, turns=1)
        then = self._handover(following)
        if self._is_spent(at, turns=1):
            of = "on this subject" if following < len(self._stops) else "of the conversation"
            notes.append(_LAST.format(of=of, then=then))
        elif self._goal is not None:
            notes += [_FOLLOW_UP.format(question=self.question)] if self.question else []
            notes.append(_GOAL.format(goal=self.fill(self._goal).rstrip("."), then=then))
        return tuple(notes)

    def answered(
        self, at: float, *, goal_met: bool = False, guided_at: float | None = None
    ) -> list[Step]:
        """The participant took a turn, and it was answered.

        `guided_at` is the time that `guidance` was given for this answer, and by default that of
        the last tick. Only an answer that was known to be the last ends anything, since any other
        may have asked a question.
        """
        if self._finished:
            return []
        if guided_at is None:
            guided_at = max(self._ticked_at, self._stop_began)
        ends = (goal_met and self.has_goal) or self._is_spent(guided_at, turns=1)
        self._visit_limit.turns -= 1
        self._answer_due = math.inf
        if guided_at < self._stop_began:  # The operator moved on during it.
            return self._finish() if self._visit_limit.is_reached(guided_at) else []
        self._phase_limit.turns -= 1
        self._stop_limit.turns -= 1
        if not ends:
            return []
        if self._lead_in(following := self._following(guided_at)):
            steps = self._go_to(following, at)
            self._answer_due = math.inf
            return steps
        return self._go_to(self._following(at), at)

    def asked_again(self) -> None:
        """They have their time to answer afresh."""
        self._answer_due = math.inf

    def tick(self, at: float) -> list[Step]:
        """Call it regularly, while nobody is in mid-turn."""
        self._ticked_at = at
        self._answer_due = min(self._answer_due, at + SECONDS_TO_ANSWER)
        if self._finished or at < self._answer_due or not self._is_spent(at):
            return []
        return self._go_to(self._following(at), at)

    def next(self, at: float) -> list[Step]:
        self._check_can_move()
        return self._go_to(self._place + 1, at)

    def back(self, at: float) -> list[Step]:
        """It passes over phases that only say a line. From the first stop, it begins that again."""
        self._check_can_move()
        earlier = (place for place in range(self._place) if self._stops[place].phase.turns != 0)
        stays_in_phase = (self._stops[self._place].question or 1) > 1
        steps = self._go_to(max(earlier, default=0), at, afresh=True)
        return steps[-1:] if stays_in_phase else steps  # there, only the question is repeated

    def position(self, at: float) -> Position | None:
        """None if there are no phases and no limits."""
        turns = min(limit.turns for limit in self._limits)
        seconds = min(limit.deadline for limit in self._limits) - at
        turns_left = None if turns == math.inf else max(0, int(turns))
        seconds_left = None if seconds == math.inf else max(0, math.ceil(seconds))
        if (stop := self._stop) is None:
            limits = Position(turns_left=turns_left, seconds_left=seconds_left)
            return None if limits == Position() else limits
        return Position(
            stop.phase.name,
            stop.phase_number,
            self._stops[-1].phase_number,
            stop.question,
            len(stop.phase.questions),
            turns_left,
            seconds_left,
        )

    # What is left

    @property
    def _stop(self) -> _Stop | None:
        return self._stops[self._place] if self._stops else None

    @property
    def _goal(self) -> str | None:
        if (stop := self._stop) is None or self._finished:
            return None
        if stop.question is None:
            return stop.phase.until
        return (stop.phase.until or _ANSWERED_IN_FULL) if self._stop_limit.turns > 1 else None

    @property
    def _limits(self) -> tuple[_Limit, ...]:
        return self._visit_limit, self._phase_limit, self._stop_limit

    def _is_spent(self, at: float, turns: int = 0) -> bool:
        return any(limit.is_reached(at, turns) for limit in self._limits)

    # Moving on

    def _following(self, at: float, turns: int = 0) -> int:
        """The place to go to from here. One past the last stop stands for the end."""
        if self._stop is None or self._visit_limit.is_reached(at, turns):
            return len(self._stops)
        if self._stop.question is not None and self._phase_limit.is_reached(at, turns):
            return self._place + len(self._stop.phase.questions) - self._stop.question + 1
        return self._place + 1

    def _lead_in(self, place: int) -> str | None:
        """The prompt of a phase that has no line to open it, so that the model must."""
        if place >= len(self._stops):
            return None
        phase = self._stops[place].phase
        return None if phase.say or phase.questions or phase.turns == 0 else phase.prompt

    def _handover(self, place: int) -> str:
        if prompt := self._lead_in(place):
            return _LEAD_IN.format(prompt=self.fill(prompt))
        if place >= len(self._stops) and not self._study.closing:
            return _SAY_GOODBYE
        return _ASK_NOTHING

    def _go_to(self, place: int, at: float, *, afresh: bool = False) -> list[Step]:
        """`afresh` starts the phase's limits again, even if it is the present one."""
        steps: list[Step] = []
        while place < len(self._stops):
            phase, _, question = self._stops[place]
            if afresh or phase is not self._stops[self._place].phase:
                turns = math.inf if phase.turns is None else phase.turns
                self._phase_limit = _Limit(turns, at + (phase.seconds or math.inf))
                settings, mode = self._settings.for_phase(phase), mode_set_in(phase.wizard)
                steps.append(Enter(settings, phase.attachments, mode))
                steps += [Line(self.fill(phase.say))] if phase.say and question in (None, 1) else []
            self._place, self._stop_began = place, at
            follow_ups = (
                phase.follow_ups_to(phase.questions[question - 1]) if question else math.inf
            )
            self._stop_limit = _Limit(1 + follow_ups)
            self._answer_due = math.inf if self.question else at
            if phase.turns != 0:
                return [*steps, Line(self.question)] if self.question else steps
            place += 1
        return steps + self._finish()

    def _finish(self) -> list[Step]:
        self._finished = True
        return [Finish()]

    def _place_of(self, bookmark: Bookmark | None) -> int:
        """The bookmark's question or, if the protocol has changed since, the nearest before it."""
        places = (
            place
            for place, stop in enumerate(self._stops)
            if bookmark and stop.phase.name == bookmark.phase
            if (stop.question or 1) <= (bookmark.question or 1)
        )
        return max(places, default=0)

    def _check_can_move(self) -> None:
        if not self._stops:
            raise CommandError("This visit has no phases.")
        if self._finished:
            raise CommandError("The protocol is over.")
