"""Which events MQTT and ROS 2 publish, and on which topics under their prefix."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, get_args

from robot_controller import events
from robot_controller.events import Event
from robot_controller.memory.entries import Heard

STATUS = "status"
COMMAND = "command"
RESULT = "result"
TOPICS = ("visit", "turn", "people", "tool", "notice")
RETAINED_TOPICS = (STATUS, "state", *(f"health/{name}" for name in get_args(events.Component)))
HEARING, _HEARD = "transcript/hearing", "transcript/heard"
TRANSCRIPT_TOPICS = ("transcript", HEARING, _HEARD, "transcript/tool")
_LOOKS_ENCODED = re.compile(r'-?\d+$|"')


@dataclass(frozen=True)
class Outgoing:
    topic: str
    payload: str
    retain: bool = False

    @classmethod
    def of(cls, topic: str, data: Mapping[str, Any], retain: bool = False) -> Self:
        return cls(topic, json.dumps(data), retain)


ONLINE = Outgoing(STATUS, "online", retain=True)
OFFLINE = Outgoing(STATUS, "offline", retain=True)


def messages_for(event: Event, *, transcripts: bool) -> Iterator[Outgoing]:
    """All that is personal goes under one topic, never retained, which a broker can guard."""
    if topic := _public_topic(event):
        data = event.as_json(personal=False)
        if isinstance(event, events.TurnFinished):
            data["say_id"] = _as_sent(event.say_id)
        yield Outgoing.of(topic, data, topic in RETAINED_TOPICS)
    if transcripts and (fields := _transcript_fields(event)):
        data = event.as_json(personal=True)
        keys = ("type", "time", "visit", *fields)
        yield Outgoing.of(_transcript_topic(event), {key: data[key] for key in keys})
    if transcripts and isinstance(event, events.TimelineChanged) and isinstance(event.entry, Heard):
        data = {"type": "heard", "time": event.time, "visit": event.visit}
        yield Outgoing.of(_HEARD, data | {"speaker": event.entry.speaker, "text": event.entry.text})


def say_id_for(identifier: str | int) -> str:
    """A message's id as a `say`'s, which is always text. `_as_sent` undoes it."""
    if isinstance(identifier, int) or _LOOKS_ENCODED.match(identifier):
        return json.dumps(identifier)
    return identifier


def _as_sent(say_id: str | None) -> object:
    with contextlib.suppress(ValueError):
        if say_id and _LOOKS_ENCODED.match(say_id):
            return json.loads(say_id)
    return say_id


def _public_topic(event: Event) -> str | None:
    match event:
        case events.StatusChanged():
            return "state"
        case events.HealthChanged() if event.component != "broker":
            return f"health/{event.component}"
        case events.VisitStarted() | events.VisitEnded():
            return "visit"
        case events.TurnFinished():
            return "turn"
        case events.PeopleChanged():
            return "people"
        case events.ToolCalled():
            return "tool"
        case events.Notice():
            return "notice"
        case _:
            return None


def _transcript_topic(event: Event) -> str:
    match event:
        case events.Hearing():
            return HEARING
        case events.ToolCalled():
            return "transcript/tool"
        case _:
            return "transcript"


def _transcript_fields(event: Event) -> tuple[str, ...]:
    match event:
        case events.VisitStarted():
            return ("participant", "condition")
        case events.TurnFinished():
            return ("turn", "speaker", "heard", "spoken")
        case events.ReplyProposed():
            return ("proposal", "text", "calls")
        case events.Hearing():
            return ("text",)
        case events.ToolCalled():
            return ("name", "ok", "arguments", "result")
        case _:
            return ()
