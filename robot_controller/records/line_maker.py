"""Decides what a visit's record says of each event. Whatever is not named here is not stored."""

import dataclasses
from collections.abc import Iterator
from time import localtime
from typing import TypeVar

from robot_controller import __version__, events
from robot_controller.config.records import RecordSettings
from robot_controller.content import Picture
from robot_controller.memory import entries
from robot_controller.models.base import Usage
from robot_controller.records import format as stored
from robot_controller.records.clocks import WallClock
from robot_controller.records.partials import edits_between

T = TypeVar("T")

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
_ARGUMENTS = (
    "text", "keep", "given", "language", "mode", "proposal", "name", "microphone", "id", "key",
    "seconds", "speak", "x", "y", "z", "colour",
)  # fmt: skip


class LineMaker:
    def __init__(
        self, visit: events.VisitStarted, settings: RecordSettings, clock: WallClock
    ) -> None:
        is_participant = visit.participant is not None
        keeps_text = settings.text == "everyone" or (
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
            utc_offset=localtime(visit.time).tm_gmtoff,
            session=visit.session,
            order=list(visit.order) or None,
            factors=dict(visit.factors) or None,
            variables=dict(visit.variables) if keeps_text and visit.variables else None,
            settings=dict(visit.settings),
        )
        self._clock = clock
        self._offset = clock.offset(visit.time, exact=True)
        self.began = visit.time - self._offset
        """The start of the visit, on the timeline's clock."""
        self._latest: dict[str, stored.Line] = {"phase": stored.Phase(time=0)}
        self._partial = ""

    def note(self, event: events.Event) -> Iterator[stored.Line | Picture]:
        """The lines and pictures to keep. Their times count on evenly, though the clock jumps."""
        error = self._clock.offset(event.time) - self._offset
        for item in self._items(event):
            if not isinstance(item, Picture):
                item.time -= error
            if isinstance(item, stored.Turn):
                item.speech_ended -= error
            yield item

    def _items(self, event: events.Event) -> Iterator[stored.Line | Picture]:
        time = event.time
        match event:
            case events.TurnFinished():
                if event.prompt and self.start.keeps_text:
                    for line in _briefing(event):
                        yield from self._if_changed(line)
                yield self._turn(event)
            case events.ModelCalled():
                yield stored.Call(
                    time=time,
                    purpose=event.purpose,
                    model=event.model,
                    outcome=event.outcome,
                    tokens=_tokens(event.usage),
                    seconds=event.seconds,
                )
            case events.TimelineChanged() if self.start.keeps_text:
                yield from self._timeline_change(event)
            case events.Speaking():
                yield stored.Sentence(time=time, filler=event.filler, text=self._kept(event.text))
            case events.Hearing() if self.start.keeps_text and event.text != self._partial:
                yield stored.Hearing(time=time, edits=edits_between(self._partial, event.text))
                self._partial = event.text
            case events.ReplyProposed():
                yield stored.Proposal(
                    time=time,
                    proposal=event.proposal,
                    text=self._kept(event.text),
                    calls=self._kept(list(event.calls) or None),
                )
            case events.ToolCalled():
                yield stored.Tool(
                    time=time,
                    name=event.name,
                    ok=event.ok,
                    seconds=event.seconds,
                    arguments=self._kept(event.arguments),
                    result=self._kept(event.result),
                )
            case events.PeopleChanged():
                yield stored.People(time=time, near=event.near, came=event.came, went=event.went)
            case events.CommandHandled(command="marker", ok=True):
                label = self._kept(event.arguments.get("text"))
                yield stored.Marker(time=time, origin=event.origin, text=label)
            case events.CommandHandled():
                yield self._action(event)
            case events.StatusChanged():
                for line in self._status(event):
                    yield from self._if_changed(line)
            case events.HealthChanged():
                yield stored.Health(
                    time=time, component=event.component, ok=event.ok, detail=event.detail
                )
            # One about a file that names no visit may be about the last visitor's.
            case events.Notice() if event.visit or event.subject is None:
                yield stored.Notice(time=time, text=event.text, subject=self._kept(event.subject))
            case events.VisitEnded():
                yield stored.End(
                    time=time, reason=event.reason, turns=event.turns, seconds=event.seconds
                )

    def _kept(self, personal: T) -> T | None:
        return personal if self.start.keeps_text else None

    def _status(self, event: events.StatusChanged) -> Iterator[stored.Line]:
        yield stored.State(time=event.time, state=event.state)
        yield stored.Controls(
            time=event.time,
            mode=event.mode,
            microphone=event.microphone,
            language=event.language,
            gestures=list(event.gestures),
            steering=self._kept(event.steering),
        )
        position = event.position or events.Position()
        yield stored.Phase(
            time=event.time,
            phase=position.phase,
            number=position.phase_number,
            question=position.question,
            text=self._kept(event.question),
        )

    def _if_changed(self, line: stored.Line) -> Iterator[stored.Line]:
        timeless = dataclasses.replace(line, time=0)
        if self._latest.get(line.type) != timeless:
            self._latest[line.type] = timeless
            yield line

    def _turn(self, event: events.TurnFinished) -> stored.Turn:
        timings, position = event.timings, event.position or events.Position()
        return stored.Turn(
            time=event.time,
            turn=event.turn,
            kind=event.kind,
            outcome=event.outcome,
            language=event.language,
            heard=self._kept(event.heard),
            generated=self._kept(event.generated),
            spoken=self._kept(event.spoken),
            heard_words=len(event.heard.split()),
            spoken_words=len(event.spoken.split()),
            speech_ended=timings.speech_ended_at,
            stages=stored.Stages(
                turn_end=timings.turn_end,
                request=timings.request,
                first_token=timings.first_token,
                first_sentence=timings.first_sentence,
                first_sound=timings.first_sound,
                last_sound=timings.last_sound,
                speech_began=timings.speech_began,
            ),
            tokens=_tokens(event.usage),
            requests=event.requests,
            model=event.model,
            fallback=event.fallback,
            fault=event.fault,
            filler=event.filler,
            saw=list(event.saw),
            heard_entries=list(event.heard_entries) or None,
            speaker=event.speaker,
            decision=event.decision,
            phase=position.phase,
            question=position.question,
            say_id=self._kept(event.say_id),
            pages=self._kept({name: list(pages) for name, pages in event.pages.items()} or None),
        )

    def _action(self, event: events.CommandHandled) -> stored.Action:
        arguments = {key: event.arguments[key] for key in _ARGUMENTS if key in event.arguments}
        may_name_another = event.command == "new_visit"
        return stored.Action(
            time=event.time,
            command=event.command,
            origin=event.origin,
            ok=event.ok,
            arguments=self._kept(arguments or None),
            error=None if may_name_another else self._kept(event.error),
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
