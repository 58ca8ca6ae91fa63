"""Turns each event into JSON once, for every open console and for those that open later."""

import dataclasses
import secrets
import time
from collections import deque
from typing import Any

from robot_controller.content import pictures_in
from robot_controller.control.web.history import History, Item
from robot_controller.control.web.sockets import Browsers, encode
from robot_controller.events import (
    CommandHandled,
    Event,
    HealthChanged,
    Hearing,
    ModelCalled,
    Notice,
    ReplyProposed,
    StatusChanged,
    TimelineChanged,
    TurnFinished,
    VisitEnded,
    VisitStarted,
)
from robot_controller.memory.entries import Attachment, Frame

_ABOUT_VISITS = StatusChanged | VisitEnded


class Feed:
    """Passes the events on to the consoles, and keeps those of the present visitor alone."""

    def __init__(self, hello: dict[str, Any]) -> None:
        self.browsers = Browsers(self._so_far)
        self.history = History()
        self._visit: str | None = None
        self._standing: dict[str, bytes] = {"hello": encode({"type": "hello"} | hello)}
        self._notices: deque[bytes] = deque(maxlen=5)
        self._awaited: tuple[str | None] | None = None
        """Whose consent is awaited, if anyone's is. They may have no id."""
        self.visitor = ""
        """A random mark that changes whenever a visitor is gone, and pages then forget them."""
        self._forget()

    def _forget(self) -> None:
        self.history = History()
        self._visit = self._awaited = None
        self._standing.pop("visit", None)
        self.visitor = secrets.token_hex(8)
        self._standing["visitor"] = encode({"type": "visitor", "mark": self.visitor})
        self.browsers.tell(self._standing["visitor"])

    def _so_far(self) -> list[bytes]:
        earlier = self.history.replay() if self._visit else self._notices
        hello, *standing = self._standing.values()
        return [hello, encode({"type": "clock", "time": time.time()}), *standing, *earlier]

    def take(self, event: Event) -> None:
        match event:
            case VisitStarted():
                self._visit, self._awaited = event.visit, None
            case VisitEnded():
                self._forget()
            case StatusChanged():
                self._follow_consent(event)
            case ModelCalled():
                return
            case CommandHandled(command="new_visit", ok=False):
                event = dataclasses.replace(event, arguments={}, error=None)  # it names another
        of_visit = getattr(event, "visit", None)
        if of_visit not in (None, self._visit) and not isinstance(event, _ABOUT_VISITS):
            return
        item = _item_of(event)
        self.browsers.tell(item.data)
        match event:
            case StatusChanged():
                self._standing["status"] = item.data
            case HealthChanged():
                self._standing[event.component] = item.data
            case VisitStarted():
                self._standing["visit"] = item.data
            case Notice(subject=None) if self._visit is None:
                self._notices.append(item.data)
            case _ if self._visit and getattr(event, "visit", self._visit) == self._visit:
                self._keep(event, item)

    def _follow_consent(self, status: StatusChanged) -> None:
        if status.visit or self._visit:
            return
        awaited = (status.participant,) if status.participant or status.state == "consent" else None
        if self._awaited not in (None, awaited):
            self._forget()
        self._awaited = awaited

    def _keep(self, event: Event, item: Item) -> None:
        match event:
            case TimelineChanged(entry=Frame() as frame):
                self.history.drop(("frame", old) for old in event.replaces)
                self.history.add(("frame", frame.id), item)
            case Hearing() | ReplyProposed():
                self.history.add(type(event).__name__, item)
            case TurnFinished():
                shown = pictures_in(part for message in event.prompt for part in message.parts)
                prompt = encode(event.as_json(personal=True)["prompt"])
                self.history.add(object(), item)
                self.history.add(
                    (event.visit, str(event.turn)), Item(prompt, tuple(shown), replayed=False)
                )
            case _:
                self.history.add(object(), item)

    def prompt(self, visit: str, turn: str) -> bytes | None:
        item = self.history.items.get((visit, turn))
        return item.data if item else None


def _item_of(event: Event) -> Item:
    """Prompts are fetched when asked for, and an entry names the one picture that stands for it."""
    pictures = []
    extra: dict[str, Any] = {}
    match event:
        case TurnFinished():
            extra = {"shown": bool(event.prompt)}
            event = dataclasses.replace(event, prompt=())
        case VisitStarted():
            event = dataclasses.replace(event, settings={})
        case TimelineChanged(entry=Frame(keyframe=keyframe)):
            pictures = [keyframe.full]
        case TimelineChanged(entry=Attachment(document=document)):
            pictures = pictures_in(part for page in document.pages for part in page.parts)[:1]
    plain = event.as_json(personal=True) | extra
    if pictures:
        plain["entry"]["picture"] = pictures[0].id
    return Item(encode(plain), tuple(pictures))
