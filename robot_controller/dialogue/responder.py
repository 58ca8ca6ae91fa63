"""Makes replies: from the memory's prompt, through the model and its tools, to sentences."""

from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol

from robot_controller.concurrency import now
from robot_controller.content import Message, Part
from robot_controller.dialogue.reply import Reply
from robot_controller.dialogue.tool_use import ToolUser
from robot_controller.dialogue.transcripts import Stretch
from robot_controller.memory.memory import Memory
from robot_controller.memory.persona import Persona
from robot_controller.models.base import (
    Finished,
    Model,
    ModelError,
    Request,
    ToolCall,
    ToolRound,
)
from robot_controller.text.actions import Wish
from robot_controller.text.sentences import Sentence, SpeechText
from robot_controller.text.words import words_of
from robot_controller.vision.base import Sight

_MAX_REQUESTS = 8
_MAX_TOOL_ROUNDS = 4
_MAX_CHARACTERS = 20_000

Ask = Callable[[Request], AsyncGenerator[str | Finished, None]]


class Responder(Protocol):
    """Whatever answers in a visit."""

    async def respond(self, reply: Reply) -> None:
        """Fill in the reply. A fault is left in its `error`. Cancelling is safe."""
        ...

    def listen(self, wanted: bool) -> None:
        """Whether the microphone's sound may be taken."""
        return

    def hear(self, stretch: Stretch) -> None:
        """Someone speaks. Final words that are the visit's own are already on the timeline."""
        return


class TextResponder(Responder):
    """Answers with a text model. Without `sight` it cannot look closer, or take a fresh frame."""

    def __init__(
        self,
        model: Model,
        persona: Persona,
        memory: Memory,
        sight: Sight | None = None,
        *,
        visit: str | None = None,
        tools: ToolUser | None = None,
        names: Collection[str] = (),
    ) -> None:
        """`names` are the robot's, with which a model may label its lines."""
        self._names = names
        self._model, self._persona, self._memory = model, persona, memory
        self._sight, self._visit, self._tools = sight, visit, tools

    async def respond(self, reply: Reply, ask: Ask | None = None) -> None:
        """Its requests go through `ask`, if they are not to go straight to the model."""
        ask = ask or self._model.stream
        memory = self._memory
        heard = memory.timeline.latest_heard()
        rounds: tuple[ToolRound, ...] = ()
        seen_again: tuple[Part, ...] = ()
        outdated, was_cut = True, False
        while reply.requests < _MAX_REQUESTS:
            if not self._model.can_spare() or reply.error:
                await reply.wanted.wait()
            if outdated or reply.prompt is None:
                await self._look()
                # By the time of a second request, the pending words may be on the timeline.
                pending = reply.pending if memory.timeline.latest_heard() is heard else ""
                reply.prompt = await memory.prompt(
                    reply.briefing, pending, reply.cue, extra=seen_again
                )
            request = Request(
                reply.prompt.messages + (self._going_on(reply) if was_cut and not rounds else ()),
                visit=self._visit,
                draft=not reply.wanted.is_set(),
                tools=self._tools.specs() if self._tools else (),
                rounds=rounds,
            )
            said, length = len(reply.sentences), len(reply.generated)
            try:
                look, calls = await self._stream(ask, request, reply, may_look=not seen_again)
            except ModelError as error:
                reply.error = error
                # Other faults before any text were already retried, closer to the server.
                is_cut = len(reply.generated) > length + 1 and error.fault != "refused"
                shrunk = memory.limits.shrink(error.fault, request)
                if not (shrunk or request.draft or (is_cut and not was_cut)):
                    return
                was_cut, outdated = was_cut or is_cut, not (reply.sentences or rounds)
                continue
            reply.error = None
            if calls and self._tools and len(rounds) < _MAX_TOOL_ROUNDS:
                text = " ".join(sentence.text for sentence in reply.sentences[said:])
                rounds += (ToolRound(text, calls, await self._tools.use(reply, calls)),)
                outdated = False
            elif look:
                seen_again, outdated = (
                    await memory.second_look(look, self._sight, reply.prompt),
                    True,
                )
            else:
                break
        if not (reply.sentences or reply.wishes or reply.error):
            reply.error = ModelError("empty", "The model's answer had nothing to say aloud.")

    async def _look(self) -> None:
        if self._sight and self._memory.uses_vision and (keyframe := await self._sight.look()):
            self._memory.see(keyframe)

    def _going_on(self, reply: Reply) -> tuple[Message, ...]:
        go_on = Message("user", (self._persona.wording["go_on"],))
        return (Message("assistant", (reply.text,)), go_on) if reply.sentences else ()

    async def _stream(
        self, ask: Ask, request: Request, reply: Reply, *, may_look: bool
    ) -> tuple[Wish | None, tuple[ToolCall, ...]]:
        """Returns the second look or the tools that the model asked for."""
        speech = SpeechText(reply.language.sentence_rules, reply.briefing.gestures, self._names)
        already = {words_of(sentence.text) for sentence in reply.sentences}

        def look() -> Wish | None:
            wishes = (wish for wish in speech.wishes if wish.action in ("recall", "closer"))
            return next(wishes, None) if may_look else None

        def add(sentences: Iterable[Sentence]) -> None:
            for sentence in sentences:
                if look():
                    return  # what follows was written without the picture
                if words_of(sentence.text) in already or self._persona.is_recited(sentence.text):
                    sentence = replace(sentence, text="")
                if sentence.text or (sentence.gesture and reply.sentences):
                    reply.add(sentence)

        reply.generated += "\n" if reply.generated else ""
        reply.requests += 1
        reply.requested_at = reply.requested_at or now()
        finished = None
        async with aclosing(ask(request)) as stream:
            async for piece in stream:
                if isinstance(piece, Finished):
                    reply.finished = finished = piece
                    continue
                reply.first_token_at = reply.first_token_at or now()
                piece = piece[: max(0, _MAX_CHARACTERS - len(reply.generated))]
                reply.generated += piece
                add(speech.feed(piece))
                if look() or len(reply.generated) >= _MAX_CHARACTERS:
                    break
        cut_short = finished is not None and finished.truncated
        add(speech.finish(whole_sentences_only=cut_short and bool(reply.sentences)))
        reply.wishes |= {wish.action for wish in speech.wishes} - {"recall", "closer"}
        calls = finished.calls if finished else ()
        if not (reply.sentences or reply.wishes or calls or look()):
            raise ModelError("empty", "The model's answer had nothing to say aloud.")
        return look(), calls
