"""Which events are published, and where under the prefix."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from robot_controller import events
from robot_controller.events import Event

STATUS = "status"
COMMAND = "command"
RESULT = "result"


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
    """All that is personal goes to one topic, never retained, which a broker's rules can guard."""
    if topic := _public_topic(event):
        retain = isinstance(event, events.StatusChanged | events.HealthChanged)
        yield Outgoing.of(topic, event.as_json(personal=False), retain)
    if transcripts and (fields := _transcript_fields(event)):
        data = event.as_json(personal=True)
        keys = ("type", "time", "visit", *fields)
        yield Outgoing.of("transcript", {key: data[key] for key in keys})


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
        case events.Notice():
            return "notice"
        case _:
            return None


def _transcript_fields(event: Event) -> tuple[str, ...]:
    match event:
        case events.VisitStarted():
            return ("participant", "condition")
        case events.TurnFinished():
            return ("turn", "heard", "spoken")
        case events.ReplyProposed():
            return ("proposal", "text")
        case _:
            return ()
