"""Keeps a timeline short in the background. Nothing ever waits for it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from itertools import groupby, takewhile

import regex

from robot_controller.attachments.excerpts import excerpt
from robot_controller.concurrency import BackOff
from robot_controller.config.settings import Settings
from robot_controller.content import Message, Part, estimate_tokens
from robot_controller.memory.entries import (
    Attachment,
    AttachmentNote,
    Frame,
    Heard,
    Recap,
    Said,
    SceneNote,
    TextEntry,
    ToolUse,
)
from robot_controller.memory.limits import Limits, Room
from robot_controller.memory.persona import Persona
from robot_controller.memory.rendering import attachment_parts, text_of
from robot_controller.memory.timeline import Timeline
from robot_controller.memory.topics import Topics
from robot_controller.models.base import Model, ModelError, Request
from robot_controller.text.reasoning import without_reasoning

_NOTE_TOKENS = 60
_CONTEXT_ENTRIES = 2
_CONTEXT_TOKENS = 20
_LONGEST_SUMMARY = 600
_SPEAKERS: dict[type, str] = {Heard: "Visitor: ", Said: "Robot: "}
_BLANKS_TO_A_REFUSAL = 3
_HALVINGS = 3
"""How often a refused batch is split, to find what else in it can be summarised."""
_SMALL_TEXT_BUDGET = 400
"""The default for a model that is tiny, or reads slowly inside this process."""
_SMALL_PICTURE_TOKENS = 150
"""A frame's cost on average, since most of those in a prompt are small."""


class Summariser:
    """Pictures, dialogue, scene notes and attachments are each summarised on their own.

    A server's cache is lost from the first entry that changes, so much is changed at once.
    """

    def __init__(
        self,
        timeline: Timeline,
        topics: Topics,
        settings: Settings,
        model: Model,
        persona: Persona,
        visit: str | None,
        *,
        reply_room: Callable[[], Room],
        on_sight: Callable[[SceneNote], None] | None,
    ) -> None:
        """`on_sight` gets a note on each new sight at once, which stays off the timeline."""
        self._timeline = timeline
        self._topics = topics
        self._settings = settings
        self._model = model
        self._persona = persona
        self._visit = visit
        self._reply_room = reply_room
        self._limits = Limits(settings.memory, model.capacity)
        self._on_sight = on_sight
        self._last_noted = 0
        self._jobs = (self._note_sight, self._fold_frames, self._fold_text, self._fold_attachment)
        self._wakers = [asyncio.Event() for _ in self._jobs]
        self._loops: list[asyncio.Task[None]] = []
        self._allowed = asyncio.Event()
        self._allowed.set()
        self._blanks: Counter[str] = Counter()
        self._refused: set[int] = set()
        """The ids of entries that the model will not summarise. They stay as they are."""

    def pause(self) -> None:
        self._allowed.clear()
        for loop in self._loops:
            loop.cancel()

    def resume(self) -> None:
        self._allowed.set()

    def wake(self) -> None:
        for waker in self._wakers:
            waker.set()

    async def run(self) -> None:
        """Each kind has its own loop, so that a refused picture does not hold up a recap."""
        while True:
            while not self._allowed.is_set():
                await self._allowed.wait()
            async with asyncio.TaskGroup() as group:
                pairs = zip(self._jobs, self._wakers, strict=True)
                self._loops = [group.create_task(self._keep_up(*pair)) for pair in pairs]

    async def catch_up(self) -> None:
        """Do all that is due now, for callers that have no `run` going. Raises `ModelError`."""
        for job in self._jobs:
            while self._allowed.is_set() and await job():
                pass

    async def _keep_up(self, job: Callable[[], Awaitable[bool]], waker: asyncio.Event) -> None:
        back_off = BackOff(2, 60)
        while True:
            waker.clear()
            try:
                worked = await job()
            except ModelError:
                await back_off.pause()
            else:
                back_off.reset()
                if not worked:
                    await waker.wait()

    async def _note_sight(self) -> bool:
        if self._on_sight is None or not self._limits.room().pictures:
            return False
        frames = self._timeline.all(Frame)
        new = [f for f in frames if f.id > self._last_noted and not f.keyframe.shows_nothing_new]
        if not new:
            return False
        if text := await self._describe(new[:1]):
            self._on_sight(SceneNote(text, at=new[0].at))
        self._last_noted = new[0].id
        return True

    async def _fold_frames(self) -> bool:
        timeline = self._timeline
        notes: list[tuple[list[Frame], str | None]] = []
        try:
            for run in self._old_runs():
                notes.append((run, await self._describe(run)))
        except ModelError:
            if not notes:
                raise
        for run, text in notes:
            if text:
                timeline.replace(run, SceneNote(text, timeline.album.merge(run), at=run[0].at))
            else:
                timeline.album.discard(run)
                timeline.replace(run, None)
        return bool(notes)

    def _old_runs(self) -> list[list[Frame]]:
        """The runs of consecutive frames that are due to become notes, each cut to one note."""
        timeline, settings = self._timeline, self._settings.memory
        frames = timeline.all(Frame)
        most = min(settings.summarise_at_most, self._limits.room().pictures)
        if self._model.capacity().slow_to_see:  # a reply would have to wait for the next picture
            most = min(most, 1)
        shown = 1 if self._persona.tiny else max(1, self._reply_room().pictures)
        if len(frames) <= min(settings.summarise_at - 1, shown) or not most:
            return []
        spared = [frames[-1], *timeline.fresh_sights()]
        old = {f.id for f in frames if f not in spared and not timeline.in_this_turn(f)}
        runs = []
        for is_old, entries in groupby(timeline, lambda entry: entry.id in old):
            run = [entry for entry in entries if is_old and isinstance(entry, Frame)]
            runs += [run[start : start + most] for start in range(0, len(run), most)]
        return runs if settings.summarise_together else runs[:1]

    async def _describe(self, run: Sequence[Frame]) -> str | None:
        before = takewhile(lambda entry: entry is not run[0], self._timeline)
        context = [entry for entry in before if isinstance(entry, TextEntry)][-_CONTEXT_ENTRIES:]
        # A tiny model would describe the context, and then ramble on.
        has_context = context and not self._persona.tiny
        parts: list[Part] = [_transcript(context, _CONTEXT_TOKENS)] if has_context else []
        one_size = self._settings.model.sees_ahead
        parts += [f.keyframe.full if one_size else f.keyframe.small for f in run]
        parts.append(self._persona.wording["scene"])
        length = _NOTE_TOKENS // 3 if self._persona.tiny else _NOTE_TOKENS
        return await self._ask(self._persona.wording["scene_rules"], parts, length)

    async def _fold_text(self) -> bool:
        """The operator's notes are never summarised, and do not count."""
        budget = self._text_budget()
        entries = [entry for entry in self._timeline if entry.id not in self._refused]
        # A tiny model is shown only the last few, and would invent things in merging them.
        notes = [
            entry for entry in entries if isinstance(entry, SceneNote) and not self._persona.tiny
        ]
        if len(notes) > 2 and _tokens(notes) > budget // 4:
            old = self._oldest(notes[:-1], _tokens(notes) * 2 // 3)
            return await self._fold(old, "scenes_rules", SceneNote, max(_NOTE_TOKENS, budget // 20))
        dialogue = [e for e in entries if isinstance(e, Heard | Said | ToolUse | AttachmentNote)]
        excess = _tokens([*notes, *dialogue]) - budget
        if excess <= 0:
            return False
        # The last exchanges stay word for word.
        settled = [entry for entry in dialogue[:-4] if not self._timeline.in_this_turn(entry)]
        if len(old := self._oldest(settled, excess + budget // 3)) < 2:
            return False
        recaps = [entry for entry in entries if isinstance(entry, Recap)]
        length = min(_LONGEST_SUMMARY, budget // 2)
        return await self._fold([*recaps, *old], "recap_rules", Recap, length)

    def _text_budget(self) -> int:
        """Low enough that things are summarised before a prompt has to leave them out."""
        memory, room = self._settings.memory, self._reply_room()
        is_small = self._persona.tiny or self._settings.model.provider == "embedded"
        wanted = memory.text_budget
        if is_small and "text_budget" not in memory.model_fields_set:
            wanted = _SMALL_TEXT_BUDGET
        free = room.tokens - self._persona.tokens_within(room.tokens)
        free -= room.pictures * (room.picture_tokens or _SMALL_PICTURE_TOKENS)
        return min(wanted, max(100, free * 2 // 3))

    def _oldest(self, entries: Sequence[TextEntry], tokens: int) -> Sequence[TextEntry]:
        """About that many tokens of them, and no more than one request holds."""
        tokens = min(tokens, self._limits.room().tokens // 3)
        for count, entry in enumerate(entries, 1):
            tokens -= _tokens([entry])
            if tokens <= 0 and count > 1:
                is_answered = isinstance(entry, Heard) and count < len(entries)
                return entries[: count + is_answered]
        return entries

    async def _fold(
        self, old: Sequence[TextEntry], wording: str, kind: type[SceneNote | Recap], length: int
    ) -> bool:
        rules = self._persona.wording[wording].format(words=length // 2)
        for batch, text in await self._summaries(old, rules, length):
            if text:
                self._timeline.replace(batch, kind(text, at=batch[0].at))
            else:
                self._refused.update(entry.id for entry in batch)
        return True

    async def _summaries(
        self, batch: Sequence[TextEntry], rules: str, length: int, halvings: int = _HALVINGS
    ) -> list[tuple[Sequence[TextEntry], str | None]]:
        longest = self._limits.room().tokens // 3
        text = await self._ask(rules, [_transcript(batch, longest)], length)
        if text or not halvings or len(batch) < 4:
            return [(batch, text)]
        middle = len(batch) // 2
        return [
            *await self._summaries(batch[:middle], rules, length, halvings - 1),
            *await self._summaries(batch[middle:], rules, length, halvings - 1),
        ]

    async def _fold_attachment(self) -> bool:
        entry: Attachment | None = next(iter(self._topics.past()), None)
        if entry is None:
            return False
        document, room = entry.document, self._limits.room()
        shown = excerpt(document, "", tokens=room.document_tokens, pictures=room.pictures)
        parts = attachment_parts(document, shown)
        text = await self._ask(self._persona.wording["attachment_rules"], parts, 2 * _NOTE_TOKENS)
        if entry in self._topics.past():
            self._timeline.replace(
                [entry], AttachmentNote(document.name, text or "a file", at=entry.at)
            )
        return True

    async def _ask(self, rules: str, parts: Sequence[Part], max_tokens: int) -> str | None:
        """The summary, or None if asking again is no use. Raises `ModelError` if it may be."""
        messages = (Message("system", (rules,)), Message("user", tuple(parts)))
        request = Request(messages, "summary", max_tokens, self._visit)
        try:
            async with aclosing(self._model.stream(request)) as stream:
                pieces = [piece async for piece in stream if isinstance(piece, str)]
            text = " ".join(without_reasoning("".join(pieces)).split())
            if not regex.search(r"\w", text):
                raise ModelError("empty", "The summary came back empty.")
        except ModelError as error:
            if self._is_final(error, request, rules):
                return None
            raise
        self._blanks[rules] = 0
        return text[: 6 * max_tokens]  # not every server keeps to the limit

    def _is_final(self, error: ModelError, request: Request, rules: str) -> bool:
        if error.fault == "empty":
            self._blanks[rules] += 1
            return self._blanks[rules] >= _BLANKS_TO_A_REFUSAL
        if error.fault in ("overflow", "too_many_pictures"):
            return not self._limits.shrink(error.fault, request)
        return error.fault == "refused"


def _transcript(entries: Sequence[TextEntry], tokens_each: int) -> str:
    return "\n".join(_SPEAKERS.get(type(e), "") + text_of(e, tokens_each) for e in entries)


def _tokens(entries: Sequence[TextEntry]) -> int:
    return estimate_tokens(entry.text for entry in entries) + len(entries)
