"""Keeps a timeline short in the background. Nothing ever waits for it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing

import regex

from robot_controller.attachments.excerpts import excerpt
from robot_controller.concurrency import BackOff
from robot_controller.config.memory import MemorySettings
from robot_controller.content import Message, Part, estimate_tokens
from robot_controller.memory.entries import (
    Attachment,
    AttachmentNote,
    Entry,
    Fact,
    Frame,
    Heard,
    Recap,
    Said,
    SceneNote,
    TextEntry,
)
from robot_controller.memory.limits import Limits
from robot_controller.memory.persona import Persona
from robot_controller.memory.prompt import attachment_parts, text_of
from robot_controller.memory.timeline import Timeline
from robot_controller.memory.topics import Topics
from robot_controller.models.base import Model, ModelError, Request

_NOTE_TOKENS = 60
_CONTEXT_ENTRIES = 2
_CONTEXT_CHARACTERS = 100
_BLANKS_TO_A_REFUSAL = 3
_HALVINGS = 3
"""How often a refused batch is split, to find what else in it can be summarised."""
_REASONING = regex.compile(r"(?s)^.*</think(ing)?>|<think(ing)?>.*")


class Summariser:
    """Pictures, dialogue, scene notes and attachments are each summarised on their own."""

    def __init__(
        self,
        timeline: Timeline,
        topics: Topics,
        settings: MemorySettings,
        model: Model,
        persona: Persona,
        visit: str | None,
        *,
        one_size: bool,
    ) -> None:
        self._timeline = timeline
        self._topics = topics
        self._settings = settings
        self._model = model
        self._wording = persona.wording
        self._visit = visit
        self._one_size = one_size
        self._limits = Limits.of(settings)
        self._jobs = (self._fold_frames, self._fold_text, self._fold_attachment)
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

    async def _fold_frames(self) -> bool:
        timeline, settings = self._timeline, self._settings
        frames = timeline.all(Frame)
        if len(frames) < settings.summarise_at:
            return False
        entries = list(timeline)
        start = entries.index(frames[0])
        most = min(settings.summarise_at_most, self._limits.pictures, len(frames) - 1)
        spared = timeline.fresh_sights()
        run = []
        for frame, entry in zip(frames[:most], entries[start:], strict=False):
            if frame is not entry or frame in spared or timeline.in_this_turn(frame):
                break
            run.append(frame)
        if not run:
            return False
        context = [
            _transcribed(entry)[:_CONTEXT_CHARACTERS]
            for entry in entries[:start]
            if isinstance(entry, TextEntry)
        ][-_CONTEXT_ENTRIES:]
        pictures = [f.keyframe.full if self._one_size else f.keyframe.small for f in run]
        parts: list[Part] = ["\n".join(context)] if context else []
        parts += [*pictures, self._wording["scene"]]
        text = await self._ask(self._wording["scene_rules"], parts, _NOTE_TOKENS)
        timeline.replace(run, SceneNote(text, at=run[0].at) if text else None)
        return True

    async def _fold_text(self) -> bool:
        budget = self._settings.text_budget
        notes = [note for note in self._timeline.all(SceneNote) if note.id not in self._refused]
        if len(notes) > 2 and _tokens(notes) > budget // 4:
            old = self._oldest(notes[:-1], _tokens(notes))
            return await self._fold(old, self._wording["scenes_rules"], SceneNote, _NOTE_TOKENS)
        dialogue = [
            entry
            for entry in self._timeline
            if isinstance(entry, Recap | Heard | Said | Fact | AttachmentNote)
            and entry.id not in self._refused
        ]
        if _tokens([*notes, *(e for e in dialogue if not isinstance(e, Recap))]) <= budget:
            return False
        # The last exchanges stay word for word.
        settled = [entry for entry in dialogue[:-4] if not self._timeline.in_this_turn(entry)]
        old = self._oldest(settled, _tokens(dialogue) - budget // 3)
        rules = self._wording["recap_rules"].format(words=budget // 3)
        return await self._fold(old, rules, Recap, budget * 2 // 3)

    def _oldest(self, entries: Sequence[TextEntry], tokens: int) -> Sequence[TextEntry]:
        """About that many tokens of them, and no more than one request holds."""
        tokens = min(tokens, self._limits.tokens * 2 // 3)
        for count, entry in enumerate(entries, 1):
            tokens -= _tokens([entry])
            if tokens <= 0 and count > 1 and not isinstance(entry, Heard):
                return entries[:count]
        return entries

    async def _fold(
        self, old: Sequence[TextEntry], rules: str, kind: type[SceneNote | Recap], length: int
    ) -> bool:
        if len(old) < 2:
            return False
        for batch, text in await self._summaries(old, rules, length):
            if text:
                self._timeline.replace(batch, kind(text, at=batch[0].at))
            else:
                self._refused.update(entry.id for entry in batch)
        return True

    async def _summaries(
        self, batch: Sequence[TextEntry], rules: str, length: int, halvings: int = _HALVINGS
    ) -> list[tuple[Sequence[TextEntry], str | None]]:
        text = await self._ask(rules, ["\n".join(map(_transcribed, batch))], length)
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
        document, limits = entry.document, self._limits
        shown = excerpt(document, "", tokens=limits.document_tokens, pictures=limits.pictures)
        parts = attachment_parts(document, shown)
        text = await self._ask(self._wording["attachment_rules"], parts, 2 * _NOTE_TOKENS)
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
            text = " ".join(_REASONING.sub("", "".join(pieces)).split())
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


def _transcribed(entry: TextEntry) -> str:
    speaker = {Heard: "Visitor: ", Said: "Robot: "}.get(type(entry), "")
    return speaker + text_of(entry)


def _tokens(entries: Sequence[Entry]) -> int:
    return estimate_tokens(text_of(entry) for entry in entries if isinstance(entry, TextEntry))
