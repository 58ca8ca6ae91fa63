"""Version 1 of the stored format, which every later release must read. See docs/records.md.

It is defined apart from the events so that they can change. A release may add line types and
optional keys; anything else takes a new version. Times are in Unix seconds.
"""

import json
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from pydantic import Field

FORMAT = "robot-controller-record"
VERSION = 1

Moment = Annotated[float, Field(ge=0, lt=1e11)]


@dataclass(kw_only=True)
class _Line:
    type: str
    time: Moment


@dataclass(kw_only=True)
class Start(_Line):
    type: Literal["start"] = "start"
    format: str = FORMAT
    version: int = VERSION
    release: str
    visit: str
    participant: str | None = None
    condition: str | None = None
    keeps_text: bool
    keeps_frames: bool
    keeps_audio: bool = False
    utc_offset: Annotated[int, Field(gt=-86_400, lt=86_400)] | None = None
    session: int | None = None
    order: list[str] | None = None
    factors: dict[str, str] | None = None
    variables: dict[str, str] | None = None
    settings: dict[str, Any]


@dataclass(kw_only=True)
class End(_Line):
    type: Literal["end"] = "end"
    reason: str
    turns: int
    seconds: float


@dataclass
class Tokens:
    prompt: int = 0
    cached: int = 0
    completion: int = 0


@dataclass(kw_only=True)
class Stages:
    """Seconds from the end of the visitor's speech."""

    turn_end: float
    request: float | None = None
    first_token: float | None = None
    first_sentence: float | None = None
    first_sound: float | None = None
    last_sound: float | None = None
    speech_began: float | None = None


@dataclass(kw_only=True)
class Turn(_Line):
    type: Literal["turn"] = "turn"
    turn: int
    kind: str
    outcome: str
    language: str
    heard: str | None = None
    generated: str | None = None
    spoken: str | None = None
    heard_words: int
    spoken_words: int
    speech_ended: Moment
    stages: Stages
    tokens: Tokens
    requests: int
    model: str | None = None
    fallback: bool
    fault: str | None = None
    filler: bool
    saw: list[int]
    heard_entries: list[int] | None = None
    speaker: str | None = None
    decision: str | None = None
    phase: str | None = None
    question: int | None = None
    say_id: str | None = None
    pages: dict[str, list[int]] | None = None


@dataclass(kw_only=True)
class Hearing(_Line):
    type: Literal["hearing"] = "hearing"
    edits: list[tuple[int, int, str]]
    """What turns the last partial transcript into this one."""


@dataclass(kw_only=True)
class Tool(_Line):
    type: Literal["tool"] = "tool"
    name: str
    ok: bool
    seconds: float
    arguments: str | None = None
    result: str | None = None


@dataclass(kw_only=True)
class Phase(_Line):
    type: Literal["phase"] = "phase"
    phase: str | None = None
    number: int | None = None
    question: int | None = None
    text: str | None = None


@dataclass(kw_only=True)
class People(_Line):
    type: Literal["people"] = "people"
    near: int
    came: int
    went: int


@dataclass(kw_only=True)
class Call(_Line):
    type: Literal["call"] = "call"
    purpose: str
    model: str
    outcome: str
    tokens: Tokens
    seconds: float


@dataclass
class PictureName:
    id: str
    width: int
    height: int


@dataclass(kw_only=True)
class Entry(_Line):
    type: Literal["entry"] = "entry"
    id: int
    kind: str
    at: float
    """Its place in the timeline, in seconds from the start of the visit."""
    replaces: list[int] | None = None
    text: str | None = None
    speaker: str | None = None
    arguments: str | None = None
    picture: PictureName | None = None
    small: PictureName | None = None
    reason: str | None = None
    name: str | None = None
    file_kind: str | None = None
    pages: list[list[str | PictureName]] | None = None


@dataclass(kw_only=True)
class Forgotten(_Line):
    type: Literal["forgotten"] = "forgotten"
    entries: list[int]


@dataclass(kw_only=True)
class Instructions(_Line):
    type: Literal["instructions"] = "instructions"
    text: str


@dataclass(kw_only=True)
class Situation(_Line):
    type: Literal["situation"] = "situation"
    notes: list[str]
    actions: list[str]


@dataclass(kw_only=True)
class Background(_Line):
    type: Literal["background"] = "background"
    text: str


@dataclass(kw_only=True)
class Sentence(_Line):
    type: Literal["sentence"] = "sentence"
    filler: bool
    text: str | None = None


@dataclass(kw_only=True)
class Proposal(_Line):
    type: Literal["proposal"] = "proposal"
    proposal: int
    text: str | None = None
    calls: list[str] | None = None


@dataclass(kw_only=True)
class Action(_Line):
    type: Literal["action"] = "action"
    command: str
    origin: str
    ok: bool
    arguments: dict[str, Any] | None = None
    error: str | None = None


@dataclass(kw_only=True)
class Marker(_Line):
    type: Literal["marker"] = "marker"
    origin: str
    text: str | None = None


@dataclass(kw_only=True)
class State(_Line):
    type: Literal["state"] = "state"
    state: str


@dataclass(kw_only=True)
class Controls(_Line):
    type: Literal["controls"] = "controls"
    mode: str
    microphone: str
    language: str
    gestures: list[str]
    steering: str | None = None


@dataclass(kw_only=True)
class Health(_Line):
    type: Literal["health"] = "health"
    component: str
    ok: bool
    detail: str


@dataclass(kw_only=True)
class Notice(_Line):
    type: Literal["notice"] = "notice"
    text: str
    subject: str | None = None


@dataclass(kw_only=True)
class Lost(_Line):
    type: Literal["lost"] = "lost"
    count: int


Line = (
    Start | End | Turn | Call | Entry | Forgotten | Instructions | Sentence | Proposal | Action
    | Marker | State | Controls | Health | Notice | Lost | Hearing | Tool | Phase | People
    | Situation | Background
)  # fmt: skip


def encode(line: Line) -> bytes:
    """One line of JSON, with `type` first and without the keys that have no value."""
    text = json.dumps(line, default=_keys_with_values, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace") + b"\n"


def _keys_with_values(part: Any) -> dict[str, Any]:
    values = ((field.name, getattr(part, field.name)) for field in fields(part))
    return {
        key: round(value, 3) if isinstance(value, float) else value
        for key, value in values
        if value is not None
    }
