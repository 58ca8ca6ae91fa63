"""Reads a record as its turns, each with what happened around it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from robot_controller.records import format as stored
from robot_controller.records.reading import Record
from robot_controller.records.unanswered import NEEDED, NO_NUMBER, with_unanswered

SAME_MOMENT = 0.05
"""A command's line is written once it has been carried out, so just after its effects."""
_SPANNED = (
    *NEEDED, stored.Call, stored.Marker, stored.Health, stored.Lost, stored.Proposal, stored.Tool,
    stored.Phase, stored.End,
)  # fmt: skip


def story(record: Record) -> list[stored.Line]:
    """The lines that exports need, with a turn for whatever was heard and has none."""
    # States are many, and only decisions need them.
    states = [stored.State] if record.mentions(b'"proposal"') else []
    return with_unanswered(record.lines(*_SPANNED, *states))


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
class Span:
    """A turn, with what happened since the one before. The last also has what came after."""

    turn: stored.Turn
    mode: str | None
    failing: set[str]
    decision: str | None
    speakers: list[str]
    latency: float | None
    """Seconds from the robot's last sound to the visitor's first."""
    requests: int = 0
    tokens: stored.Tokens = field(default_factory=stored.Tokens)
    markers: list[stored.Marker] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)

    @property
    def gap(self) -> float | None:
        """Only a turn that follows the visitor's speech has one."""
        return self.turn.stages.first_sound if self.turn.heard_words else None

    @property
    def is_the_model_s(self) -> bool:
        """Whether the visitor heard the model's own answer."""
        answered = self.turn.kind == "answer" and self.turn.outcome in ("spoken", "interrupted")
        return answered and self.decision not in ("edited", "discarded")

    def take(self, lines: list[stored.Line]) -> None:
        for line in lines:
            match line:
                case stored.Call():
                    self.requests += 1
                    self.tokens.prompt += line.tokens.prompt
                    self.tokens.cached += line.tokens.cached
                    self.tokens.completion += line.tokens.completion
                case stored.Marker():
                    self.markers.append(line)
                case stored.Action(ok=True):
                    self.actions.append(line.command)
                case stored.Tool():
                    self.tools.append(line.name)


def spans(record: Record, lines: Iterable[stored.Line]) -> Iterator[Span]:
    """`lines` are the record's `story`."""
    span: Span | None = None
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
                if span:
                    yield span
                decision = line.decision
                if line.turn == NO_NUMBER:
                    line.phase, line.question = phase.phase, phase.question
                elif record.is_of_first_release:
                    decision, decided = decided, None
                named = [speakers.get(id) for id in line.heard_entries or ()]
                who = list(dict.fromkeys(filter(None, [*named, line.speaker])))
                span = Span(line, mode, failed, decision, who, _latency(line, robot_spoke))
                span.take(since)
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
    if span:
        span.take(since)
        yield span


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
