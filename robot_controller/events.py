"""Everything that the controller reports, and the bus that carries it."""

import dataclasses
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from robot_controller.attachments.base import Document
from robot_controller.concurrency import Channel
from robot_controller.content import Message, Picture
from robot_controller.memory.entries import Entry
from robot_controller.models.base import Purpose, Usage

State = Literal[
    "idle", "consent", "listening", "thinking", "approval", "speaking", "paused",
    "waiting",  # it has something to say, but the robot is not connected
    "resting",  # outside the opening hours
]  # fmt: skip
Mode = Literal["automatic", "approve", "manual"]
Microphone = Literal["automatic", "open", "closed"]
EndReason = Literal["left", "silence", "limit", "operator", "shutdown", "withdrawn", "goodbye"]
TurnKind = Literal["answer", "greeting", "line", "operator", "remark", "repair"]
"""A `line` is a study's verbatim one. A `repair` asks the visitor to speak, or to speak again."""
Decision = Literal["accepted", "edited", "discarded"]
Origin = Literal["terminal", "web", "mqtt", "ros", "library"]
Component = Literal[
    "robot", "camera", "model", "fallback_model", "summary_model", "broker", "records", "web",
    "voice", "tools", "knowledge", "ros", "moderation",
]  # fmt: skip

_PERSONAL = {"personal": True}
"""Marks a field that may hold what someone said or showed, or who they are."""


@dataclass(frozen=True, kw_only=True)
class Event:
    time: float = field(default_factory=time.time)
    """In Unix seconds."""

    def as_json(self, *, personal: bool) -> dict[str, Any]:
        """Plain data with a `type`. Pictures appear as their ids and sizes, never as bytes."""
        return {"type": _type_name(self)} | {
            each.name: _plain(getattr(self, each.name))
            for each in dataclasses.fields(self)
            if personal or not each.metadata.get("personal")
        }


@dataclass(frozen=True)
class Position:
    """How far a participant has come in the study's protocol."""

    phase: str | None = None
    phase_number: int | None = None
    """From 1, of `phases`."""
    phases: int = 0
    question: int | None = None
    """Its number in the phase, from 1, of `questions`."""
    questions: int = 0
    turns_left: int | None = None
    seconds_left: int | None = None


@dataclass(frozen=True)
class StatusChanged(Event):
    state: State
    mode: Mode
    microphone: Microphone
    language: str
    visit: str | None = None
    participant: str | None = field(default=None, metadata=_PERSONAL)
    """Also set while their consent is awaited."""
    condition: str | None = None
    steering: str | None = field(default=None, metadata=_PERSONAL)
    gestures: tuple[str, ...] = ()
    by_appointment: bool = False
    """Only the operator starts visits, as between participants."""
    position: Position | None = None
    question: str | None = field(default=None, metadata=_PERSONAL)
    """The protocol's present question, as it was asked."""
    cut_off: str | None = field(default=None, metadata=_PERSONAL)
    """The participant whose visit a restart cut short, until the operator starts another."""


@dataclass(frozen=True)
class HealthChanged(Event):
    component: Component
    ok: bool
    detail: str = ""
    """The cause and the fix, or what is in use."""


@dataclass(frozen=True)
class Notice(Event):
    """Something that the operator should know."""

    text: str
    subject: str | None = field(default=None, metadata=_PERSONAL)
    """The file that it is about."""
    visit: str | None = None


@dataclass(frozen=True)
class VisitStarted(Event):
    """Where a study requires consent, it comes only after that."""

    visit: str
    participant: str | None = field(metadata=_PERSONAL)
    condition: str | None
    settings: Mapping[str, Any] = field(metadata=_PERSONAL)
    """Those of its condition, without secrets."""
    session: int | None = None
    """The participant's first is 1."""
    order: tuple[str, ...] = ()
    """The conditions in the order in which a within-subject design gives them to them."""
    factors: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict, metadata=_PERSONAL)


@dataclass(frozen=True)
class VisitEnded(Event):
    visit: str
    reason: EndReason
    turns: int
    seconds: float


@dataclass(frozen=True)
class Hearing(Event):
    """The visitor's words so far. Empty text withdraws them."""

    visit: str
    text: str = field(metadata=_PERSONAL)


@dataclass(frozen=True)
class Speaking(Event):
    """A sentence has begun to sound."""

    visit: str | None
    text: str = field(metadata=_PERSONAL)
    filler: bool = False


@dataclass(frozen=True)
class ReplyProposed(Event):
    """A reply waits for the operator, for as long as the state is `approval`."""

    visit: str
    proposal: int
    text: str = field(metadata=_PERSONAL)
    calls: tuple[str, ...] = field(default=(), metadata=_PERSONAL)
    """The tools that accepting it would run, each with its arguments."""
    actions: tuple[str, ...] = ()
    """What accepting it would end: `next` the phase or question, and `goodbye` the visit."""


@dataclass(frozen=True)
class PeopleChanged(Event):
    """Someone came near, or left. An id that only flickers is neither."""

    near: int
    came: int
    went: int


@dataclass(frozen=True)
class ToolCalled(Event):
    """A call to a tool ended."""

    visit: str
    name: str
    ok: bool
    seconds: float
    arguments: str = field(metadata=_PERSONAL)
    result: str = field(metadata=_PERSONAL)


@dataclass(frozen=True)
class TimelineChanged(Event):
    """An entry was added, or took the place of others, or entries were dropped."""

    visit: str
    entry: Entry | None = field(metadata=_PERSONAL)
    replaces: tuple[int, ...] = ()


@dataclass(frozen=True)
class Timings:
    """Seconds from the end of the visitor's speech; negative when thinking ahead.

    The end of speech is the last new partial transcript or, without those, the final one less its
    end silence. The recogniser's own delay cannot be seen from here, and is not included.
    """

    speech_ended_at: float
    """In Unix seconds."""
    turn_end: float
    request: float | None = None
    first_token: float | None = None
    first_sentence: float | None = None
    first_sound: float | None = None
    """The gap. A filler does not end it."""
    last_sound: float | None = None
    speech_began: float | None = None
    """The visitor's first sound, so it is negative. None if they typed, or said nothing."""


@dataclass(frozen=True)
class TurnFinished(Event):
    """The robot took a turn, or a visitor's turn passed without an answer."""

    visit: str
    turn: int
    kind: TurnKind
    outcome: Literal["spoken", "interrupted", "failed", "unanswered"]
    heard: str = field(metadata=_PERSONAL)
    generated: str = field(metadata=_PERSONAL)
    spoken: str = field(metadata=_PERSONAL)
    language: str
    timings: Timings
    usage: Usage
    """Of the request that was answered. `ModelCalled` counts every request."""
    requests: int = 0
    """Including those that were discarded."""
    model: str | None = None
    fallback: bool = False
    fault: str | None = None
    filler: bool = False
    saw: tuple[int, ...] = ()
    """The ids of the timeline entries in the prompt."""
    prompt: tuple[Message, ...] = field(default=(), metadata=_PERSONAL)
    heard_entries: tuple[int, ...] = ()
    """The ids of the timeline entries that make up `heard`. Each is in exactly one turn."""
    speaker: str | None = None
    decision: Decision | None = None
    """What the operator did with the proposed reply."""
    position: Position | None = None
    """Where the protocol stood as the turn began."""
    say_id: str | None = field(default=None, metadata=_PERSONAL)
    pages: Mapping[str, tuple[int, ...]] = field(default_factory=dict, metadata=_PERSONAL)
    """By file name, the pages in the prompt, of the files that did not fit whole."""
    situation: tuple[str, ...] = field(default=(), metadata=_PERSONAL)
    background: str = field(default="", metadata=_PERSONAL)
    actions: tuple[str, ...] = ()
    """These three are what the reply was briefed with, so that it can be replayed."""


@dataclass(frozen=True)
class ModelCalled(Event):
    """One request ended. Where the server reported no usage, it is estimated."""

    visit: str | None
    purpose: Purpose | Literal["warming"]
    model: str
    outcome: str
    """`finished`, `cancelled` or the fault."""
    usage: Usage
    seconds: float


@dataclass(frozen=True)
class CommandHandled(Event):
    visit: str | None
    command: str
    origin: Origin
    ok: bool
    arguments: Mapping[str, Any] = field(metadata=_PERSONAL)
    error: str | None = field(default=None, metadata=_PERSONAL)


class EventBus:
    """Publishing never waits: a subscriber that falls behind loses its oldest events."""

    def __init__(self) -> None:
        self._subscribers: list[Channel[Event]] = []
        self.status: StatusChanged | None = None
        self.health: dict[Component, HealthChanged] = {}

    def publish(self, event: Event) -> None:
        if isinstance(event, StatusChanged):
            self.status = event
        for subscriber in self._subscribers:
            subscriber.put(event)

    def report(self, component: Component, ok: bool, detail: str = "") -> None:
        """Publish a component's health if that is news, so that a lasting fault is named once."""
        known = self.health.get(component)
        if known is None or (known.ok, known.detail) != (ok, detail):
            self.health[component] = HealthChanged(component, ok, detail)
            self.publish(self.health[component])

    @contextmanager
    def subscribe(self, capacity: int = 1000) -> Iterator[Channel[Event]]:
        """The present status and health, and then every event."""
        channel: Channel[Event] = Channel(capacity)
        for event in (self.status, *self.health.values()):
            if event is not None:
                channel.put(event)
        self._subscribers.append(channel)
        try:
            yield channel
        finally:
            self._subscribers.remove(channel)


def _type_name(value: object) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", type(value).__name__).lower()


def _plain(value: Any) -> Any:
    match value:
        case Picture():
            return {"picture": value.id, "width": value.width, "height": value.height}
        case Document():
            return {"name": value.name, "kind": value.kind, "pages": len(value.pages)}
        case tuple():
            return [_plain(item) for item in value]
        case _ if dataclasses.is_dataclass(value):
            plain = {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
            return {"type": _type_name(value)} | plain if isinstance(value, Entry) else plain
        case _:
            return value
