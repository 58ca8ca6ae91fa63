"""Reads a record as the turns of a visit, each with what happened around it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from robot_controller.records import format as stored
from robot_controller.records.reading import Record
from robot_controller.records.unanswered import NEEDED, NO_NUMBER, with_unanswered

L = TypeVar("L", bound=stored.Line)

SAME_MOMENT = 0.05
"""A command's line is written once it has been carried out, so just after its effects."""
_EXPORTED = (
    *NEEDED, stored.Call, stored.Marker, stored.Health, stored.Lost, stored.Proposal, stored.Tool,
    stored.Phase, stored.End,
)  # fmt: skip


class Visit:
    """The lines of a record that exports need, with a turn for whatever was heard and has none."""

    def __init__(self, record: Record) -> None:
        self.record = record
        # States are many, and only decisions need them.
        states = [stored.State] if record.mentions(b'"proposal"') else []
        self.lines = with_unanswered(record.lines(*_EXPORTED, *states))
        self.exchanges = list(_exchanges(record, self.lines))

    def only(self, kind: type[L]) -> list[L]:
        return [line for line in self.lines if isinstance(line, kind)]

    @property
    def length(self) -> float:
        """In seconds. A visit that never ended lasted at least until its last line."""
        if ends := self.only(stored.End):
            return ends[-1].seconds
        return max([0.0, *(line.time - self.record.started for line in self.lines)])


class Decisions:
    """Follows the proposed replies, to tell what each of the operator's actions did with one."""

    def __init__(self) -> None:
        self.proposed: str | None = None
        self._waits_until = -math.inf

    def take(self, line: stored.Line) -> str | None:
        """`accepted`, `edited` or `discarded`, if this line is such a decision."""
        match line:
            case stored.Proposal():
                self.proposed, self._waits_until = line.text, math.inf
            case stored.State() if line.state != "approval":
                self._waits_until = min(self._waits_until, line.time + SAME_MOMENT)
            case stored.Action(ok=True) if decision := self._decision(line):
                self._waits_until = -math.inf
                return decision
        return None

    def _decision(self, action: stored.Action) -> str | None:
        command, waits = action.command, action.time <= self._waits_until
        if command == "regenerate" or (command == "stop" and waits):
            return "discarded"
        if self.proposed is None or not (command == "approve" or (command == "say" and waits)):
            return None
        text = str((action.arguments or {}).get("text") or self.proposed)
        return "accepted" if text.split() == self.proposed.split() else "edited"


@dataclass
class Exchange:
    """A turn, with what happened since the one before. The last also has what came after."""

    turn: stored.Turn
    mode: str | None
    failing: set[str]
    decision: str | None
    speakers: list[str]
    latency: float | None
    """Seconds from the robot's last sound to the visitor's first."""
    lines: list[stored.Line]
    """The requests, calls to tools, markers and actions of that time."""

    def only(self, kind: type[L]) -> list[L]:
        return [line for line in self.lines if isinstance(line, kind)]

    @property
    def gap(self) -> float | None:
        """Only a turn that follows the visitor's speech has one."""
        return self.turn.stages.first_sound if self.turn.heard_words else None

    @property
    def is_model_answer(self) -> bool:
        """Whether the visitor heard the model's own answer."""
        answered = self.turn.kind == "answer" and self.turn.outcome in ("spoken", "interrupted")
        return answered and self.decision not in ("edited", "discarded")


def _exchanges(record: Record, lines: Iterable[stored.Line]) -> Iterator[Exchange]:
    exchange: Exchange | None = None
    since: list[stored.Line] = []
    mode = decided = None
    phase = stored.Phase(time=0)
    failing: set[str] = set()
    failed: set[str] = set()
    speakers: dict[int, str] = {}
    robot_spoke: list[stored.Turn] = []
    decisions = Decisions()
    for line in lines:
        match line:
            case stored.Entry():
                if line.speaker:
                    speakers[line.id] = line.speaker
            case stored.Call() | stored.Marker() | stored.Tool():
                since.append(line)
            case stored.Turn():
                if exchange:
                    yield exchange
                decision = line.decision
                if line.turn == NO_NUMBER:
                    line.phase, line.question = phase.phase, phase.question
                elif record.is_of_first_release:
                    decision, decided = decided, None
                named = [speakers.get(id) for id in line.heard_entries or ()]
                who = list(dict.fromkeys(filter(None, [*named, line.speaker])))
                exchange = Exchange(
                    line, mode, failed, decision, who, _latency(line, robot_spoke), since
                )
                since, failed = [], set(failing)
                robot_spoke = [line] if line.heard_words else [*robot_spoke[-9:], line]
            case stored.Action():
                since.append(line)
                decided = decisions.take(line) or decided
            case stored.Proposal() | stored.State():
                decisions.take(line)
                decided = None if isinstance(line, stored.Proposal) else decided
            case stored.Controls():
                mode = line.mode
            case stored.Phase():
                phase = line
            case stored.Health(ok=True):
                failing.discard(line.component)
            case stored.Health():
                failing.add(line.component)
                failed.add(line.component)
            case stored.Lost():
                record.warn(f"{record.path} lacks {line.count} items that could not be stored.")
    if exchange:
        exchange.lines += since
        yield exchange


def described(action: stored.Action) -> tuple[str | None, str]:
    """Its words or the one thing that it chose, and then its other arguments."""
    arguments = {
        key: value
        for key, value in (action.arguments or {}).items()
        if value is not None and key != "proposal" and (value is not False or key == "given")
    }
    if "given" in arguments:
        return "given" if arguments["given"] else "withdrawn", ""
    chief = ("text", "name", "mode", "language", "microphone", "colour")
    text = next((str(arguments.pop(key)) for key in chief if key in arguments), None)
    return text, " ".join(k if v is True else f"{k}={v}" for k, v in arguments.items())


def _latency(turn: stored.Turn, earlier: list[stored.Turn]) -> float | None:
    """From the last thing that the robot had begun to say since the visitor's previous turn."""
    if turn.stages.speech_began is None:
        return None
    onset = turn.speech_ended + turn.stages.speech_began
    for before in reversed(earlier):
        first, last = before.stages.first_sound, before.stages.last_sound
        if first is not None and last is not None and before.speech_ended + first <= onset:
            return round(onset - before.speech_ended - last, 3)
    return None
