"""Follows a participant's visit on the bus, and keeps its progress and its notes on disk."""

import asyncio
import contextlib
from dataclasses import dataclass

from robot_controller.concurrency import BackOff, Channel
from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError
from robot_controller.events import (
    Event,
    EventBus,
    Notice,
    Position,
    StatusChanged,
    TimelineChanged,
    VisitEnded,
    VisitStarted,
)
from robot_controller.memory import entries
from robot_controller.study.enrolment import Bookmark
from robot_controller.study.history import MAX_NOTES, Attempt, History, Note
from robot_controller.study.register import DiskError, Register

_UNDER_WAY_SECONDS = 60.0
"""A visit this long uses up its session, even if the participant only listened."""
_CLOSING_SECONDS = 0.8


@dataclass(eq=False)
class _Followed:
    """A visit whose `attempt` holds the notes that are not on disk yet."""

    participant: str
    attempt: Attempt
    keeps_words: bool
    saving: Attempt | None = None
    """The newest copy of `attempt` that was handed to a thread."""


class Journal:
    """Writes each change at once, so that a kill loses nothing. Nothing waits for it."""

    def __init__(self, settings: Settings, bus: EventBus, register: Register) -> None:
        self._settings, self._bus, self._register = settings, bus, register
        self._events: Channel[Event] = Channel(1)
        self._expected: _Followed | None = None
        self._present: _Followed | None = None
        self._unsaved: dict[_Followed, None] = {}
        self._changed = asyncio.Event()
        self._one_writer = asyncio.Lock()

    def expect(self, participant: str, attempt: Attempt) -> None:
        """Their visit is about to start."""
        settings = self._settings.for_condition(attempt.condition)
        resumable = settings.phases and settings.records.enabled
        keeps_words = attempt.remembered or (resumable and settings.records.text != "nobody")
        self._expected = _Followed(participant, attempt, bool(keeps_words))

    async def run(self) -> None:
        with self._bus.subscribe(capacity=10_000) as self._events:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._keep_saving())
                    async for event in self._events:
                        self._take(event)
            finally:
                with contextlib.suppress(TimeoutError, CommandError):
                    async with asyncio.timeout(_CLOSING_SECONDS):
                        await self.catch_up()

    async def catch_up(self) -> None:
        """Store all that has happened so far. Raises `DiskError`."""
        for event in self._events.drain():
            self._take(event)
        async with self._one_writer:
            for visit in list(self._unsaved):
                await self._save(visit)

    async def _keep_saving(self) -> None:
        back_off, told = BackOff(1, 10), False
        while True:
            await self._changed.wait()
            self._changed.clear()
            try:
                await self.catch_up()
            except DiskError as error:
                if not told:
                    self._bus.publish(Notice(str(error)))
                told = True
                await back_off.pause()
                self._changed.set()
            else:
                told = False
                back_off.reset()

    async def _save(self, visit: _Followed) -> None:
        attempt = visit.attempt
        saving = visit.saving = attempt.model_copy(update={"notes": list(attempt.notes)})

        def change(history: History) -> None:
            if visit.saving is not saving:
                return  # Its thread outlived a cancelled save, and would undo a later one.
            if saving.ended == "withdrawn":
                history.withdraw(saving.visit)
            else:
                history.update(saving)

        try:
            await self._register.do(lambda: self._register.amend(visit.participant, change))
        except DiskError:
            raise
        except CommandError as error:
            self._bus.publish(Notice("Their progress is not being stored.", subject=str(error)))
        if attempt == saving:
            del self._unsaved[visit]
        del attempt.notes[: len(saving.notes)]

    def _take(self, event: Event) -> None:
        if isinstance(event, VisitStarted):
            expected, self._expected, self._present = self._expected, None, None
            if expected and expected.participant == event.participant:
                expected.attempt.visit, self._present = event.visit, expected
        visit = self._present
        if visit is None or getattr(event, "visit", None) != visit.attempt.visit:
            return
        attempt = visit.attempt
        match event:
            case VisitStarted():
                pass
            case StatusChanged(position=Position(phase=str(phase), question=question)):
                if attempt.bookmark == (bookmark := Bookmark(phase, question)):
                    return
                attempt.counts |= attempt.bookmark is not None
                attempt.bookmark = bookmark
            case TimelineChanged(entry=entry) if note := _note_of(event):
                attempt.counts |= isinstance(entry, entries.Heard)
                if visit.keeps_words and len(attempt.notes) < MAX_NOTES:
                    attempt.notes.append(note)
                    attempt.noted += 1
            case VisitEnded(reason=reason, seconds=seconds):
                attempt.counts |= reason == "limit" or seconds >= _UNDER_WAY_SECONDS
                attempt.ended, self._present = reason, None
            case _:
                return
        self._unsaved[visit] = None
        self._changed.set()


def _note_of(change: TimelineChanged) -> Note | None:
    """Each is one line, so that nobody's words can pass for another note."""
    match change.entry:
        case entries.Heard(text):
            note = Note("They said", text)
        case entries.Said(text):
            note = Note("You said", text)
        case entries.SceneNote(text) if not change.replaces:  # Any other repeats earlier notes.
            note = Note("You saw", text)
        case entries.Attachment(document):
            note = Note("You had a file", document.name)
        case entries.AttachmentNote(name, text):
            note = Note("You had a file", f"{name}: {text}")
        case entries.Recap(text):
            note = Note("In short", text)
        case _:
            return None
    return note._replace(text=" ".join(note.text.split()))
