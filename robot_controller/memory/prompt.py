"""Turns a timeline into a request whose start stays the same, so that prefix caches hit.

A prompt is the standing rules, the history, and then the present: all that may differ between one
draft and the next, the most changeable last.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Literal

from robot_controller.attachments.base import Document, Excerpt
from robot_controller.attachments.excerpts import excerpt
from robot_controller.attachments.search import Found
from robot_controller.content import Message, Part, Picture, estimate_tokens, pictures_in
from robot_controller.memory.album import Album
from robot_controller.memory.entries import Attachment, Entry, Frame, Said
from robot_controller.memory.limits import Limits, Room
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.memory.rendering import (
    attachment_parts,
    instruction,
    numbered,
    quoted,
    text_of,
)
from robot_controller.memory.selection import pictures_of, present_frames, texts_within
from robot_controller.memory.timeline import Timeline
from robot_controller.memory.topics import Topics
from robot_controller.vision.base import Keyframe

_MARKED_ANSWERS = 60
_NOT_TEXT = (Frame, Attachment)

Turn = tuple[Literal["user", "assistant"], Sequence[Part], bool]
"""Whose parts they are, and whether the prompt is worth caching up to their end."""


@dataclass(frozen=True)
class Prompt:
    messages: tuple[Message, ...]
    saw: tuple[int, ...]
    """The ids of the entries that it holds."""
    abridged: tuple[tuple[Document, Excerpt], ...]
    """Documents of which it holds only a part."""
    views: tuple[Keyframe, ...] = ()
    """The frames that it shows as the present."""


class PromptBuilder:
    def __init__(
        self,
        timeline: Timeline,
        topics: Topics,
        album: Album,
        persona: Persona,
        limits: Limits,
        *,
        one_size: bool,
    ):
        """With `one_size` frames are neither shrunk nor moved, since the model has them cached."""
        self._timeline = timeline
        self._topics = topics
        self._album = album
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
        lately, question = timeline.since_last_answer(), timeline.question()
        extra = _with_at_most(room.pictures, extra)
        spare = room.pictures - len(pictures_in(extra))
        excerpts = self._excerpts(self.asked(pending), found or {}, room.document_tokens, spare)
        spare -= sum(len(pictures_in(each.parts)) for each in excerpts.values())
        frames = timeline.all(Frame) if timeline.sighted else []
        present = present_frames(timeline, frames)
        pictures = pictures_of(frames, present, spare, one_size=self._one_size)
        present = [frame for frame in present if frame.id in pictures]
        shown = {e.id: attachment_parts(e.document, each) for e, each in excerpts.items()}
        views = {f.id: self._view(f, pictures[f.id]) for f in frames if f.id in pictures}

        sighted = bool(pictures or pictures_in(extra))
        opening = persona.opening_messages(briefing, sighted=sighted, room=room.tokens)
        free = room.tokens - estimate_tokens(part for each in opening for part in each.parts)
        longest = max(50, (room.tokens - persona.tokens) // 4)
        background = self._note("background", quoted(briefing.background, longest))
        situation = self._note("situation", instruction("\n".join(briefing.situation), longest))
        situation += () if sighted or persona.tiny else (persona.wording["blind"],)
        steering = self._note("steering", instruction(briefing.steering or "", longest))
        ending = (*filter(None, (quoted(pending, longest), *steering, cue)), *extra)
        glances = persona.wording.get("glance", []) * len(views)
        free -= _cost([*background, *situation, *ending, *glances], room)
        free -= sum(_cost(parts, room) for parts in views.values())
        texts = self._texts_within(free, longest, keep=question[-1:])

        parts: Mapping[int, Sequence[Part]] = {**shown, **views, **texts}
        pages = [e for e, each in excerpts.items() if not (each.whole or e.document.small)]
        photos = [e for e in lately if e.id in shown and _is_photo(e) and e not in pages]
        # A photo that was just attached stays next to the question about it.
        seen = [*([] if self._one_size else present), *photos]
        question = [entry for entry in question if entry.id in parts]
        moved = {entry.id for entry in (*pages, *seen, *question)}
        history = [entry for entry in timeline if entry.id in parts and entry.id not in moved]

        scene = [
            *(part for entry in pages for part in parts[entry.id]),
            *situation,
            *(part for entry in seen for part in parts[entry.id]),
        ]
        turns: list[Turn] = [("user", background, False)]
        if history and isinstance(history[0], Said):
            turns.append(("user", (persona.wording["arrival"],), False))
        turns += self._history(history, parts)
        turns.append(("user", scene, True))
        turns.append(("user", [*(parts[entry.id][0] for entry in question), *ending], False))
        return Prompt(
            (*opening, *_alternating(turns)),
            tuple(entry.id for entry in timeline if entry.id in parts),
            tuple((e.document, each) for e, each in excerpts.items() if not each.whole),
            tuple(frame.keyframe for frame in present),
        )

    def _note(self, wording: str, text: str) -> tuple[str, ...]:
        return (self._persona.wording[wording].format(text),) if text else ()

    def _view(self, frame: Frame, picture: Picture) -> Sequence[Part]:
        if self._persona.tiny:
            return (picture,)
        return f"[{numbered('You see', self._album.number_of(frame))}:]", picture

    def _history(
        self, entries: Sequence[Entry], parts: Mapping[int, Sequence[Part]]
    ) -> Iterator[Turn]:
        # A server finds an earlier cache only where the new prompt has a mark too.
        cached = set([entry.id for entry in entries if isinstance(entry, Said)][-_MARKED_ANSWERS:])
        glance = self._persona.wording.get("glance")
        for place, entry in enumerate(entries):
            if isinstance(entry, Said):
                yield "assistant", parts[entry.id], entry.id in cached
                continue
            yield "user", parts[entry.id], False
            if glance and isinstance(entry, Frame):
                following = entries[place + 1 : place + 2]
                if not any(isinstance(each, Said) for each in following):
                    yield "user", (glance[0],), False
                    yield "assistant", (glance[1],), False

    def _excerpts(
        self, question: str, found: Found, tokens: int, pictures: int
    ) -> dict[Attachment, Excerpt]:
        """The topic chooses first; the live view keeps one picture where it can."""
        attachments = self._topics.current()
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

    def _texts_within(
        self, tokens: int, longest: int, keep: Sequence[Entry]
    ) -> dict[int, Sequence[Part]]:
        """Each entry is rendered once, and its text is then remembered."""
        entries = [entry for entry in self._timeline if not isinstance(entry, _NOT_TEXT)]
        if longest != self._longest or len(self._texts) > 2 * len(entries):
            self._longest, self._texts, self._costs = longest, {}, {}
        for entry in entries:
            if entry.id not in self._texts:
                self._texts[entry.id] = (text_of(entry, longest, self._album.number_of(entry)),)
                self._costs[entry.id] = estimate_tokens(self._texts[entry.id]) + 1
        chosen = texts_within(entries, self._costs, tokens, step=longest)
        return {entry.id: self._texts[entry.id] for entry in (*chosen, *keep)}


def _is_photo(entry: Entry) -> bool:
    return isinstance(entry, Attachment) and entry.document.kind == "image"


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
