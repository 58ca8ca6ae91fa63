"""Which events MQTT and ROS 2 publish, and on which topics under their prefix."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import NamedTuple, get_args

from robot_controller import events
from robot_controller.events import Event
from robot_controller.memory.entries import Heard

STATUS, COMMAND, RESULT = "status", "command", "result"
HEARING, _HEARD = "transcript/hearing", "transcript/heard"
_PUBLIC: dict[type[Event], str] = {
    events.StatusChanged: "state",
    events.VisitStarted: "visit",
    events.VisitEnded: "visit",
    events.TurnFinished: "turn",
    events.PeopleChanged: "people",
    events.ToolCalled: "tool",
    events.Notice: "notice",
}
_PERSONAL: dict[type[Event], tuple[str, tuple[str, ...]]] = {
    events.VisitStarted: ("transcript", ("participant", "condition")),
    events.TurnFinished: ("transcript", ("turn", "speaker", "heard", "spoken")),
    events.ReplyProposed: ("transcript", ("proposal", "text", "calls", "actions")),
    events.Hearing: (HEARING, ("text",)),
    events.ToolCalled: ("transcript/tool", ("name", "ok", "arguments", "result")),
}
"""Each event's topic, and the fields that go there."""
RETAINED_TOPICS = {STATUS, "state", *(f"health/{name}" for name in get_args(events.Component))}
TOPICS = {*_PUBLIC.values()} - RETAINED_TOPICS
TRANSCRIPT_TOPICS = {_HEARD, *(topic for topic, _ in _PERSONAL.values())}
_LOOKS_ENCODED = re.compile(r'-?\d+$|"')


class Outgoing(NamedTuple):
    """A message for a topic under the prefix."""

    topic: str
    payload: str

    @property
    def retain(self) -> bool:
        return self.topic in RETAINED_TOPICS


ONLINE, OFFLINE = Outgoing(STATUS, "online"), Outgoing(STATUS, "offline")


def messages_for(event: Event, *, transcripts: bool) -> Iterator[Outgoing]:
    """All that is personal goes under one topic, never retained, which a broker can guard."""
    topic = _PUBLIC.get(type(event))
    if isinstance(event, events.HealthChanged) and event.component != "broker":
        topic = f"health/{event.component}"
    if topic:
        data = event.as_json(personal=False)
        if isinstance(event, events.TurnFinished):
            data["say_id"] = _as_sent(event.say_id)
        yield Outgoing(topic, json.dumps(data))
    if transcripts and type(event) in _PERSONAL:
        topic, fields = _PERSONAL[type(event)]
        data = event.as_json(personal=True)
        yield Outgoing(topic, json.dumps({k: data[k] for k in ("type", "time", "visit", *fields)}))
    if transcripts and isinstance(event, events.TimelineChanged) and isinstance(event.entry, Heard):
        data = {"type": "heard", "time": event.time, "visit": event.visit}
        data |= {"speaker": event.entry.speaker, "text": event.entry.text}
        yield Outgoing(_HEARD, json.dumps(data))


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
