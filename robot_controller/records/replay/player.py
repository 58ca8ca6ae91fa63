"""Puts a recorded visit to another model, persona or strategy, through the real memory."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from robot_controller.attachments.base import Document
from robot_controller.attachments.embedders import embedder_for
from robot_controller.attachments.knowledge import Knowledge
from robot_controller.concurrency import in_background, now
from robot_controller.content import pictures_in
from robot_controller.dialogue.reply import Reply
from robot_controller.dialogue.responder import TextResponder
from robot_controller.events import EventBus
from robot_controller.memory.entries import Attachment, Fact, Heard, Said, ToolUse
from robot_controller.memory.memory import Memory
from robot_controller.memory.persona import Persona
from robot_controller.models.base import Model, ModelError
from robot_controller.models.budget import Budget
from robot_controller.models.factory import open_model
from robot_controller.records import format as stored
from robot_controller.records.replay.inputs import PUT_AWAY, TurnInputs, document_in, view_in
from robot_controller.records.replay.plan import Plan
from robot_controller.text.language import Language
from robot_controller.text.words import SECONDS_A_WORD
from robot_controller.vision.base import Blind

_SAME_MOMENT = 0.005
_CONTACT_SECONDS = 10.0
_INDEXING_SECONDS = 120.0


@dataclass(frozen=True)
class Answer:
    """A reply, timed in seconds from its own request, so that thinking ahead does not count."""

    text: str
    first_token: float | None = None
    first_sentence: float | None = None
    prompt_tokens: int | None = None
    note: str | None = None
    """A fault, what the model asked for, such as `quiet`, or that the words were the operator's."""


@dataclass(frozen=True)
class Pair:
    """A turn's recorded answer, and its new one."""

    turn: stored.Turn
    recorded: Answer
    replayed: Answer | None
    """None for a fixed line, or an operator's unprompted one."""
    pictures: int = 0


async def replay(plan: Plan, on_pair: Callable[[Pair], None], *, own_answers: bool) -> None:
    """The history holds what was really said, to which the visitor replied, or `own_answers`."""
    settings = plan.settings
    bus, budget = EventBus(), Budget(settings.budget)
    # No fallback, which would pass another model's answers off as this one's.
    model = summary_model = open_model(settings.model, None, budget, bus)
    if settings.summary_model and settings.summary_model != settings.model:
        summary_model = open_model(settings.summary_model, None, budget, bus, "summary_model")
    embedder = embedder_for(settings)
    knowledge = Knowledge(settings, embedder, plan.record.warn)
    player = _Player(plan, model, summary_model, knowledge)
    files = player.files_from_start.values()
    async with AsyncExitStack() as running:
        await running.enter_async_context(in_background(knowledge.run()))
        await running.enter_async_context(in_background(player.memory.search.run()))
        for document in files:
            knowledge.learn(document)
        tokens = sum(document.index.text_tokens for document in files)
        if embedder and tokens > settings.memory.document_budget:
            await _indexed(knowledge, [d for d in files if d.index.text_tokens])
        for each in {model, summary_model}:
            await running.enter_async_context(in_background(each.run()))
            await each.ready()
        await _first_contact(bus)
        for inputs in plan.turns:
            on_pair(await player.play(inputs, own_answers))


async def _indexed(knowledge: Knowledge, documents: Sequence[Document]) -> None:
    """Or the first turns would find their pages by words alone."""
    deadline = now() + _INDEXING_SECONDS
    while now() < deadline and not all(map(knowledge.meanings_of, documents)):  # noqa: ASYNC110
        await asyncio.sleep(0.05)


async def _first_contact(bus: EventBus) -> None:
    """Or the first turn's timings would include building the client and connecting."""
    with bus.subscribe() as events, suppress(TimeoutError):
        async with asyncio.timeout(_CONTACT_SECONDS):
            while "model" not in bus.health:
                await anext(events)


class _Player:
    """Feeds a visit's inputs to a new memory, and asks the model at each of the visitor's turns."""

    def __init__(
        self, plan: Plan, model: Model, summary_model: Model, knowledge: Knowledge
    ) -> None:
        self._plan, self._record = plan, plan.record
        settings, first = plan.settings, plan.turns[0]
        self.files_from_start = {
            entry.id: document_in(plan.record, entry)
            for entry in first.before + first.during
            if entry.kind == "attachment" and entry.at < _SAME_MOMENT
        }
        """By their entries' ids, the files that the visit knew from its first moment."""
        persona = Persona(settings.persona, tiny=settings.model.is_tiny)
        self._persona = persona = persona.filled(plan.fill)
        self.memory = Memory(settings, persona, summary_model, model=model, knowledge=knowledge)
        # It is given no tools, so nothing that the visit did can be done again.
        self._responder = TextResponder(model, persona, self.memory)
        self._attached: list[tuple[object, object]] = []
        self._hopeless = {"misconfigured", "over_budget", "unavailable"}
        """Faults that end the replay. An outage does so only if the model never answered."""

    async def play(self, inputs: TurnInputs, own_answers: bool) -> Pair:
        turn, memory = inputs.turn, self.memory
        language = Language.load(turn.language, self._plan.settings)
        spoke_until = turn.speech_ended - self._record.started
        heard_at = spoke_until + turn.stages.turn_end
        began = spoke_until - SECONDS_A_WORD * (turn.heard_words - 1)
        if turn.stages.speech_began is not None:
            began = spoke_until + turn.stages.speech_began
        await self._show([entry for entry in inputs.before if entry.at < began], turn)
        if turn.heard:
            memory.open_turn(began)
        for entry in inputs.before:
            if entry.at >= began:
                self._add(entry)
        if inputs.blind:
            memory.see(Blind())
        if turn.heard:
            memory.topics.mention(turn.heard, language.file_words, heard_at)
        for text, speaker in inputs.heard:
            memory.timeline.add(Heard(text, speaker, at=heard_at))
        for use in inputs.tools:
            call = (use.name or "", use.arguments or "", use.text or "")
            memory.timeline.add(ToolUse(*call, at=heard_at))

        pair = Pair(turn, _recorded(inputs), None)
        if inputs.is_for_model:
            pair = await self._answer(inputs, language)
        await self._show(inputs.during, turn)
        said = pair.replayed.text if own_answers and pair.replayed else turn.spoken
        if said:
            said_at = spoke_until + (turn.stages.first_sound or 0)
            memory.timeline.add(Said(said, at=max(said_at, heard_at)))
        memory.end_turn()
        return pair

    async def _show(self, entries: Sequence[stored.Entry], turn: stored.Turn) -> None:
        """Each summary is awaited when it falls due, so that results do not depend on speed."""
        await self._summarise(turn)
        for entry in entries:
            self._add(entry)
            await self._summarise(turn)

    def _add(self, entry: stored.Entry) -> None:
        memory = self.memory
        if entry.kind == "frame":
            memory.see(view_in(self._record, entry))
        elif entry.kind == "fact":
            memory.timeline.add(Fact(entry.text or "", at=entry.at))
        elif entry.kind == PUT_AWAY:
            self._attached = [each for each in self._attached if each != (entry.name, entry.pages)]
            held = memory.timeline.all(Attachment)
            if files := [each for each in held if each.document.name == entry.name]:
                memory.timeline.replace(files[:1], None)
        elif (entry.name, entry.pages) not in self._attached:  # Else a mention brought it back.
            self._attached.append((entry.name, entry.pages))
            if entry.id in self.files_from_start:
                memory.know([self.files_from_start[entry.id]], entry.at)
            else:
                memory.topics.attach(document_in(self._record, entry), entry.at)

    async def _summarise(self, turn: stored.Turn) -> None:
        try:
            await self.memory.summariser.catch_up()
        except ModelError as error:
            self._record.warn(f"A summary around turn {turn.turn} failed: {error}")

    async def _answer(self, inputs: TurnInputs, language: Language) -> Pair:
        turn = inputs.turn
        briefing = self._plan.briefing(inputs, language, sees=self.memory.uses_vision)
        reply = Reply(briefing, language, cue="" if turn.heard else self._persona.wording["greet"])
        reply.wanted.set()
        asked = now()
        await self._responder.respond(reply)
        if reply.error is None:
            self._hopeless = {"misconfigured", "over_budget"}
        elif reply.error.fault in self._hopeless:
            raise reply.error
        else:
            self._record.warn(f"Turn {turn.turn} failed: {reply.error}")
        answer = Answer(
            reply.text,
            _between(asked, reply.first_token_at),
            _between(asked, reply.first_sentence_at),
            reply.finished.usage.prompt_tokens if reply.finished else None,
            reply.error.fault if reply.error else " ".join(sorted(reply.wishes)) or None,
        )
        messages = reply.prompt.messages if reply.prompt else ()
        pictures = sum(len(pictures_in(message.parts)) for message in messages)
        return Pair(turn, _recorded(inputs), answer, pictures)


def _recorded(inputs: TurnInputs) -> Answer:
    turn, stages = inputs.turn, inputs.turn.stages
    return Answer(
        turn.spoken or "",
        _between(stages.request, stages.first_token),
        _between(stages.request, stages.first_sentence),
        turn.tokens.prompt or None,
        "the operator's words" if inputs.by_operator else turn.fault,
    )


def _between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else round(end - start, 3)
