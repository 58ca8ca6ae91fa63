"""Decides what a visit's record says of each event. Whatever is not named here is not stored."""

import dataclasses
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, TypeVar

from robot_controller import __version__, events
from robot_controller.concurrency import now
from robot_controller.config.records import RecordSettings
from robot_controller.content import Picture
from robot_controller.memory import entries
from robot_controller.models.base import Usage
from robot_controller.records import format as stored

T = TypeVar("T")
D = TypeVar("D", bound=stored.Line | stored.Stages)

_CLOCK_STEP = 0.05
ENTRY_KINDS: dict[type[entries.Entry], str] = {
    entries.Heard: "heard",
    entries.Said: "said",
    entries.Frame: "frame",
    entries.SceneNote: "scene_note",
    entries.Fact: "fact",
    entries.ToolUse: "tool_use",
    entries.Attachment: "attachment",
    entries.AttachmentNote: "attachment_note",
    entries.Recap: "recap",
}
# Not `participant`, who may be the next one, and not `source`, a URL that may hold a password.
_KEPT_ARGUMENTS = (
    "text", "keep", "given", "language", "mode", "proposal", "name", "microphone", "id", "key",
    "seconds", "speak", "x", "y", "z", "colour",
)  # fmt: skip


class WallClock:
    """Follows the computer's clock through its jumps, against the steady clock of `now`."""

    def __init__(self) -> None:
        self._offsets: deque[float] = deque(maxlen=2)

    def offset(self, moment: float, *, exact: bool = False) -> float:
        """By how much it was ahead of `now` when it showed this very recent moment."""
        before, shown, after = now(), time.time(), now()
        was_held_up = after - before > _CLOCK_STEP / 5
        offset, offsets = shown - after, self._offsets
        if not offsets or (abs(offset - offsets[-1]) > _CLOCK_STEP and not was_held_up):
            offsets.append(offset)
        elif exact and not was_held_up:
            offsets[-1] = offset
        # An event may have been stamped just before a jump, and be read just after it.
        return min(reversed(offsets), key=lambda each: abs(moment - each - after))


class LineMaker:
    """Turns one visit's events into the lines and pictures that its settings let it keep."""

    def __init__(
        self, visit: events.VisitStarted, settings: RecordSettings, clock: WallClock
    ) -> None:
        is_participant = visit.participant is not None
        self._keeps_text = keeps_text = settings.text == "everyone" or (
            settings.text == "participants" and is_participant
        )
        self.start = stored.Start(
            time=visit.time,
            release=__version__,
            visit=visit.visit,
            participant=visit.participant,
            condition=visit.condition,
            keeps_text=keeps_text,
            keeps_frames=keeps_text and settings.frames,
            keeps_audio=keeps_text and settings.audio and is_participant,
            utc_offset=time.localtime(visit.time).tm_gmtoff,
            session=visit.session,
            order=list(visit.order) or None,
            factors=dict(visit.factors) or None,
            variables=self._kept(dict(visit.variables) or None),
            settings=dict(visit.settings),
        )
        self._clock = clock
        self._offset = clock.offset(visit.time, exact=True)
        self.began = visit.time - self._offset
        """The start of the visit, on the timeline's clock."""
        self._latest: dict[str, stored.Line] = {"phase": stored.Phase(time=0)}
        self._partial = ""

    def items_of(self, event: events.Event) -> Iterator[stored.Line | Picture]:
        """The lines and pictures to keep. Their times count on evenly, though the clock jumps."""
        error = self._clock.offset(event.time) - self._offset
        for item in self._items(event):
            if not isinstance(item, Picture):
                item.time -= error
            if isinstance(item, stored.Turn):
                item.speech_ended -= error
            yield item

    def _items(self, event: events.Event) -> Iterator[stored.Line | Picture]:
        match event:
            case events.TurnFinished():
                if event.prompt and self._keeps_text:
                    yield from filter(self._is_news, _briefing(event))
                yield self._turn(event)
            case events.ModelCalled():
                yield self._copy(event, stored.Call, tokens=_tokens(event.usage))
            case events.TimelineChanged() if self._keeps_text:
                yield from self._timeline_change(event)
            case events.Speaking():
                yield self._copy(event, stored.Sentence)
            case events.Hearing() if self._keeps_text and event.text != self._partial:
                edits = stored.edits_between(self._partial, event.text)
                self._partial = event.text
                yield stored.Hearing(time=event.time, edits=edits)
            case events.ReplyProposed():
                yield self._copy(event, stored.Proposal, calls=self._kept(event.calls or None))
            case events.ToolCalled():
                yield self._copy(event, stored.Tool)
            case events.PeopleChanged():
                yield self._copy(event, stored.People)
            case events.CommandHandled(command="marker", ok=True):
                yield self._copy(event, stored.Marker, text=self._kept(event.arguments.get("text")))
            case events.CommandHandled():
                yield self._action(event)
            case events.StatusChanged():
                yield from filter(self._is_news, self._status(event))
            case events.HealthChanged():
                yield self._copy(event, stored.Health)
            # One about a file that names no visit may be about the last visitor's.
            case events.Notice() if event.visit or event.subject is None:
                yield self._copy(event, stored.Notice)
            case events.VisitEnded():
                yield self._copy(event, stored.End)

    def _kept(self, personal: T) -> T | None:
        return personal if self._keeps_text else None

    def _copy(self, source: Any, kind: type[D], **values: Any) -> D:
        """Each stored key that is not given takes the source's field of the same name.

        A field that is marked as personal is left out unless words are kept.
        """
        fields = {field.name: field for field in dataclasses.fields(source)}
        for key in {field.name for field in dataclasses.fields(kind)} - values.keys():
            value = getattr(source, key)
            values[key] = self._kept(value) if fields[key].metadata.get("personal") else value
        return kind(**values)

    def _status(self, event: events.StatusChanged) -> Iterator[stored.Line]:
        yield self._copy(event, stored.State)
        yield self._copy(event, stored.Controls)
        position = event.position or events.Position()
        yield stored.Phase(
            time=event.time,
            phase=position.phase,
            number=position.phase_number,
            question=position.question,
            text=self._kept(event.question),
        )

    def _is_news(self, line: stored.Line) -> bool:
        """Whether it differs from the last of its type, whose place it takes."""
        last = self._latest.get(line.type)
        self._latest[line.type] = dataclasses.replace(line, time=0)
        return self._latest[line.type] != last

    def _turn(self, event: events.TurnFinished) -> stored.Turn:
        position = event.position or events.Position()
        return self._copy(
            event,
            stored.Turn,
            heard_words=len(event.heard.split()),
            spoken_words=len(event.spoken.split()),
            speech_ended=event.timings.speech_ended_at,
            stages=self._copy(event.timings, stored.Stages),
            tokens=_tokens(event.usage),
            heard_entries=event.heard_entries or None,
            phase=position.phase,
            question=position.question,
            pages=self._kept(dict(event.pages) or None),
        )

    def _action(self, event: events.CommandHandled) -> stored.Action:
        arguments = {key: event.arguments[key] for key in _KEPT_ARGUMENTS if key in event.arguments}
        may_name_another = event.command == "new_visit"
        error = None if may_name_another else self._kept(event.error)
        return self._copy(
            event, stored.Action, arguments=self._kept(arguments or None), error=error
        )

    def _timeline_change(self, event: events.TimelineChanged) -> Iterator[stored.Line | Picture]:
        entry = event.entry
        if entry is None:
            yield stored.Forgotten(time=event.time, entries=list(event.replaces))
            return
        line = stored.Entry(
            time=event.time,
            id=entry.id,
            kind=ENTRY_KINDS[type(entry)],
            at=entry.at - self.began,
            replaces=list(event.replaces) or None,
        )
        pictures: list[Picture] = []

        def named(picture: Picture) -> stored.PictureName:
            pictures.append(picture)
            return stored.PictureName(picture.id, picture.width, picture.height)

        match entry:
            case entries.Frame(keyframe=keyframe):
                line.picture, line.small = named(keyframe.full), named(keyframe.small)
                line.reason = keyframe.reason
            case entries.Attachment(document=document):
                line.name, line.file_kind = document.name, document.kind
                line.pages = [
                    [part if isinstance(part, str) else named(part) for part in page.parts]
                    for page in document.pages
                ]
            case entries.AttachmentNote():
                line.name, line.text = entry.name, entry.text
            case entries.ToolUse():
                line.name, line.arguments, line.text = entry.name, entry.arguments, entry.text
            case entries.Heard():
                line.text, line.speaker = entry.text, entry.speaker
            case _:
                line.text = entry.text
        yield line
        if self.start.keeps_frames:
            yield from pictures


def _briefing(turn: events.TurnFinished) -> Iterator[stored.Line]:
    """What its prompt held besides the timeline."""
    system = "".join(part for part in turn.prompt[0].parts if isinstance(part, str))
    yield stored.Instructions(time=turn.time, text=system)
    yield stored.Situation(time=turn.time, notes=list(turn.situation), actions=list(turn.actions))
    if turn.background:
        yield stored.Background(time=turn.time, text=turn.background)


def _tokens(usage: Usage) -> stored.Tokens:
    return stored.Tokens(usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens)
