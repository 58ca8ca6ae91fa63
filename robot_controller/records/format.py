"""Version 1 of the stored format, which every later release must read. See docs/records.md.

It is defined apart from the events so that they can change. A release may add line types and
optional keys; anything else takes a new version. Times are in Unix seconds.
"""

import difflib
import json
import re
from dataclasses import dataclass, fields
from itertools import accumulate, takewhile
from operator import eq
from typing import Annotated, Any, ClassVar, dataclass_transform

from pydantic import Field

FORMAT = "robot-controller-record"
VERSION = 1

LINE_TYPES: dict[str, type["Line"]] = {}

Moment = Annotated[float, Field(ge=0, lt=1e11)]
Edit = tuple[int, int, str]
"""The characters from the first place up to the second give way to the text."""

_SHORT_EDIT = 60
_PIECE = re.compile(r"\S{1,20}\s*|\s+")


@dataclass_transform(kw_only_default=True)
@dataclass(kw_only=True)
class Line:
    """A line of a record. Each subclass becomes a dataclass, stored under its `name` as `type`."""

    type: ClassVar[str]
    time: Moment

    def __init_subclass__(cls, name: str) -> None:
        cls.type = name
        LINE_TYPES[name] = dataclass(kw_only=True)(cls)


class Start(Line, name="start"):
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


class End(Line, name="end"):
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


class Turn(Line, name="turn"):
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


class Hearing(Line, name="hearing"):
    edits: list[Edit]
    """What turns the last partial transcript into this one."""


class Tool(Line, name="tool"):
    name: str
    ok: bool
    seconds: float
    arguments: str | None = None
    result: str | None = None


class Phase(Line, name="phase"):
    phase: str | None = None
    number: int | None = None
    question: int | None = None
    text: str | None = None


class People(Line, name="people"):
    near: int
    came: int
    went: int


class Call(Line, name="call"):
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


class Entry(Line, name="entry"):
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


class Forgotten(Line, name="forgotten"):
    entries: list[int]


class Instructions(Line, name="instructions"):
    text: str


class Situation(Line, name="situation"):
    notes: list[str]
    actions: list[str]


class Background(Line, name="background"):
    text: str


class Sentence(Line, name="sentence"):
    filler: bool
    text: str | None = None


class Proposal(Line, name="proposal"):
    proposal: int
    text: str | None = None
    calls: list[str] | None = None


class Action(Line, name="action"):
    command: str
    origin: str
    ok: bool
    arguments: dict[str, Any] | None = None
    error: str | None = None


class Marker(Line, name="marker"):
    origin: str
    text: str | None = None


class State(Line, name="state"):
    state: str


class Controls(Line, name="controls"):
    mode: str
    microphone: str
    language: str
    gestures: list[str]
    steering: str | None = None


class Health(Line, name="health"):
    component: str
    ok: bool
    detail: str


class Notice(Line, name="notice"):
    text: str
    subject: str | None = None


class Lost(Line, name="lost"):
    count: int


def encode(line: Line) -> bytes:
    """One line of JSON, with `type` first and without the keys that have no value."""
    keys = {"type": line.type} | _keys_with_values(line)
    text = json.dumps(keys, default=_keys_with_values, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace") + b"\n"


def _keys_with_values(part: Any) -> dict[str, Any]:
    values = ((field.name, getattr(part, field.name)) for field in fields(part))
    return {
        key: round(value, 3) if isinstance(value, float) else value
        for key, value in values
        if value is not None
    }


def edits_between(old: str, new: str) -> list[Edit]:
    """A growing transcript is stored as its changes, so that a long one takes little room."""
    same = len(old) if new.startswith(old) else sum(takewhile(bool, map(eq, old, new)))
    if len(old) - same <= _SHORT_EDIT:
        return [(same, len(old), new[same:])]
    # The recogniser has changed its mind about an early word.
    before, after = _PIECE.findall(old, same), _PIECE.findall(new, same)
    places = list(accumulate(map(len, before), initial=same))
    changes = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return [
        (places[start], places[end], "".join(after[first:last]))
        for change, start, end, first, last in changes
        if change != "equal"
    ]


def edited(text: str, edits: list[Edit]) -> str:
    for start, end, words in reversed(edits):
        text = text[:start] + words + text[end:]
    return text
