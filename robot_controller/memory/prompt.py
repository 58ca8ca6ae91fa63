"""Turns a timeline into a request whose start stays the same, so that prefix caches hit.

A prompt is the standing rules, the history, and then the present: all that may differ between one
draft and the next, the most changeable last.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter

from robot_controller.attachments.base import Document, Excerpt
from robot_controller.attachments.excerpts import excerpt
from robot_controller.attachments.search import Found
from robot_controller.content import Message, Part, Picture, estimate_tokens, pictures_in
from robot_controller.memory import tiny
from robot_controller.memory.entries import Attachment, Entry, Frame, Said, is_photo
from robot_controller.memory.limits import Limits, Room
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.memory.rendering import (
    Role,
    Turn,
    attachment_parts,
    instruction,
    numbered,
    quoted,
    text_of,
)
from robot_controller.memory.selection import texts_within
from robot_controller.memory.timeline import Timeline
from robot_controller.memory.topics import Topics
from robot_controller.vision.base import Keyframe

_MARKED_ANSWERS = 60
_NOT_TEXT = (Frame, Attachment)


@dataclass(frozen=True)
class Prompt:
    """A request's messages, and what of the timeline went into them."""

    messages: tuple[Message, ...]
    saw: tuple[int, ...]
    """The ids of the entries that it holds."""
    abridged: tuple[tuple[Document, Excerpt], ...]
    """Documents of which it holds only a part."""
    views: tuple[Keyframe, ...] = ()
    """The frames that it shows as the present."""


class PromptBuilder:
    """Builds one visit's prompts, within its limits."""

    def __init__(
        self,
        timeline: Timeline,
        topics: Topics,
        persona: Persona,
        limits: Limits,
        *,
        one_size: bool,
    ) -> None:
        """With `one_size` frames are neither shrunk nor moved, since the model has them cached."""
        self._timeline = timeline
        self._topics = topics
        self._persona = persona
        self._limits = limits
        self._one_size = one_size
        self._longest = 0
        self._texts: dict[int, Sequence[Part]] = {}
        self._costs: dict[int, int] = {}

    def room(self) -> Room:
        return self._limits.room(with_documents=bool(self._timeline.all(Attachment)))

    def asked(self, pending: str) -> str:
        return " ".join([*(entry.text for entry in self._timeline.question()), pending])

    def build(
        self,
        briefing: Briefing,
        pending: str = "",
        cue: str = "",
        extra: Sequence[Part] = (),
        found: Found | None = None,
    ) -> Prompt:
        """`pending` is speech that is not yet on the timeline. `cue` and `extra` come last."""
        timeline, persona, room = self._timeline, self._persona, self.room()
        asked = self.asked(pending)
        extra = _with_at_most(room.pictures, extra)
        spare = room.pictures - len(pictures_in(extra))
        excerpts = self._excerpts(asked, found or {}, room.document_tokens, spare)
        spare -= sum(len(pictures_in(each.parts)) for each in excerpts.values())
        lately = self._topics.in_focus() if persona.tiny else timeline.since_last_answer()
        photos = [entry for entry in lately if is_photo(entry) and entry in excerpts]
        present, views = self._views(0 if photos and persona.tiny else spare)

        sighted = bool(views or pictures_in(extra) or (persona.tiny and photos))
        seen = tiny.notes_for(asked, timeline, persona.wording) if persona.tiny else []
        opening = persona.opening_messages(briefing, sighted=sighted, room=room.tokens, seen=seen)
        longest = max(50, (room.tokens - persona.tokens) // 4)
        background = self._note("background", quoted(briefing.background, longest))
        situation = self._note("situation", instruction("\n".join(briefing.situation), longest))
        situation += () if sighted or persona.tiny else (persona.wording["blind"],)
        steering = self._note("steering", instruction(briefing.steering or "", longest))
        ending = (*filter(None, (quoted(pending, longest), *steering, cue)), *extra)
        fixed = [*chain(*(each.parts for each in opening), *views.values())]
        free = room.tokens - _cost([*fixed, *background, *situation, *ending], room)

        parts = views | self._texts_within(free, longest)
        parts |= {e.id: self._attachment(e.document, each) for e, each in excerpts.items()}
        pages = [e for e, each in excerpts.items() if not (each.whole or e.document.small)]
        # A photo that was just attached stays next to the question about it.
        photos = [entry for entry in photos if entry not in pages]
        scene: list[Entry] = [*([] if self._one_size and not persona.tiny else present), *photos]
        question = [entry for entry in timeline.question() if entry.id in parts]
        moved = {entry.id for entry in (*pages, *scene, *question)}
        history = [entry for entry in timeline if entry.id in parts and entry.id not in moved]

        def of(entries: Iterable[Entry]) -> list[Part]:
            return [part for entry in entries for part in parts[entry.id]]

        turns: list[Turn] = [("user", background, False), *self._history(history, parts)]
        if persona.tiny:
            turns += tiny.present(situation, of([*pages, *scene]), asked, persona.wording)
        else:
            turns.append(("user", [*of(pages), *situation, *of(scene)], True))
        turns.append(("user", [*of(question), *ending], False))
        return Prompt(
            (*opening, *_alternating(turns)),
            tuple(entry.id for entry in timeline if entry.id in parts or entry in seen),
            tuple((e.document, each) for e, each in excerpts.items() if not each.whole),
            tuple(frame.keyframe for frame in present),
        )

    def _note(self, wording: str, text: str) -> tuple[str, ...]:
        return (self._persona.wording[wording].format(text),) if text else ()

    def _views(self, most: int) -> tuple[list[Frame], dict[int, Sequence[Part]]]:
        """The frames that stand for the present, and the parts of the newest that fit."""
        if not self._timeline.sighted:
            return [], {}
        present = self._timeline.present_frames()
        older = (
            [] if self._persona.tiny else [f for f in self._timeline.all(Frame) if f not in present]
        )
        views: dict[int, Sequence[Part]] = {}
        for frame in [*older, *present][::-1][: max(0, most)]:
            is_full = self._one_size or frame in present
            picture = frame.keyframe.full if is_full else frame.keyframe.small
            label = f"[{numbered('You see', frame.number)}:]"
            views[frame.id] = [picture] if self._persona.tiny else [label, picture]
        return [frame for frame in present if frame.id in views], views

    def _attachment(self, document: Document, shown: Excerpt) -> Sequence[Part]:
        is_bare = self._persona.tiny and document.kind == "image"
        return shown.parts if is_bare else attachment_parts(document, shown)

    def _history(
        self, entries: Sequence[Entry], parts: Mapping[int, Sequence[Part]]
    ) -> Iterator[Turn]:
        if entries and isinstance(entries[0], Said):
            yield "user", (self._persona.wording["arrival"],), False
        # A server finds an earlier cache only where the new prompt has a mark too.
        marked = set([entry.id for entry in entries if isinstance(entry, Said)][-_MARKED_ANSWERS:])
        for entry in entries:
            role: Role = "assistant" if isinstance(entry, Said) else "user"
            yield role, parts[entry.id], entry.id in marked

    def _excerpts(
        self, question: str, found: Found, tokens: int, pictures: int
    ) -> dict[Attachment, Excerpt]:
        """The topic chooses first; the live view keeps one picture where it can."""
        attachments = self._topics.current()
        if self._persona.tiny:  # it cannot tell two pictures apart
            aside = [each for each in self._topics.set_aside() if is_photo(each)]
            attachments = [each for each in attachments if each not in aside]
        pictures = min(pictures, max(1, pictures - self._timeline.sighted))
        excerpts = {}
        for entry in attachments:
            share = tokens if entry is attachments[-1] else tokens * 2 // 3
            pages = found.get(entry.document, ())
            part = excerpt(entry.document, question, tokens=share, pictures=pictures, found=pages)
            tokens -= estimate_tokens(part.parts)
            pictures -= len(pictures_in(part.parts))
            excerpts[entry] = part
        return excerpts

    def _texts_within(self, tokens: int, longest: int) -> dict[int, Sequence[Part]]:
        """Each entry is rendered once, and its text is then remembered."""
        entries = [entry for entry in self._timeline if not isinstance(entry, _NOT_TEXT)]
        keep = self._timeline.question()[-1:]
        if self._persona.tiny:
            spared = tiny.spared(self._timeline, self._persona.wording)
            entries = [entry for entry in entries if entry.id not in spared or entry in keep]
        if longest != self._longest or len(self._texts) > 2 * len(entries):
            self._longest, self._texts, self._costs = longest, {}, {}
        for entry in entries:
            if entry.id not in self._texts:
                self._texts[entry.id] = (text_of(entry, longest),)
                self._costs[entry.id] = estimate_tokens(self._texts[entry.id]) + 1
        chosen = texts_within(entries, self._costs, tokens, step=longest)
        return {entry.id: self._texts[entry.id] for entry in (*chosen, *keep)}


def _cost(parts: Sequence[Part], room: Room) -> int:
    return sum(
        (isinstance(part, Picture) and room.picture_tokens) or estimate_tokens([part])
        for part in parts
    )


def _with_at_most(pictures: int, parts: Sequence[Part]) -> Sequence[Part]:
    surplus = pictures_in(parts)[pictures:]
    return [part for part in parts if part not in surplus]


def _alternating(turns: Iterable[Turn]) -> Iterator[Message]:
    """Some chat templates refuse two messages of one role in a row."""
    for role, group in groupby(filter(itemgetter(1), turns), key=itemgetter(0)):
        parts: tuple[Part, ...] = ()
        breakpoints: tuple[int, ...] = ()
        for _, more, worth_caching in group:
            parts += tuple(more)
            breakpoints += (len(parts) - 1,) * worth_caching
        yield Message(role, parts, breakpoints)
