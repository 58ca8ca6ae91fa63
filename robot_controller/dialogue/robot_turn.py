"""One turn of the robot: from waiting for its words to the report of what it said."""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from robot_controller.concurrency import now
from robot_controller.config.settings import Settings
from robot_controller.dialogue.reply import Reply
from robot_controller.dialogue.stage import Stage
from robot_controller.events import ReplyProposed, Speaking, Timings, TurnFinished
from robot_controller.models.base import Usage
from robot_controller.text.language import Language
from robot_controller.text.sentences import Sentence, SpeechText

_FILLER_INTERVAL = 7.0
_LONGEST_BREAK = 2.5
"""Seconds between sentences, after which the robot would seem to have finished."""

Kind = Literal["answer", "greeting", "line", "operator"]


@dataclass(frozen=True)
class Question:
    """What the robot's turn responds to, which may be nothing."""

    text: str = ""
    speech_ended: float = field(default_factory=now)
    turn_ended: float = field(default_factory=now)


@dataclass(eq=False)
class RobotTurn:
    """Cancelling `run` stops the speech; `spoken` then holds just the words that came out."""

    stage: Stage
    settings: Settings
    language: Language
    visit: str | None
    kind: Kind
    on_change: Callable[["RobotTurn"], None]
    """Called when `state` or `sounded_at` changes."""
    question: Question = field(default_factory=Question)
    reply: Reply | None = None
    text: str | None = None
    """Words to speak in place of a reply."""

    def __post_init__(self) -> None:
        self.state: Literal["thinking", "approval", "speaking"] = "thinking"
        self.spoken: list[str] = []
        self.sounded_at: float | None = None
        self.proposal: int | None = None
        self.completed = False
        self._filled = self._apologised = False
        self._approved = asyncio.Event()

    async def run(self) -> None:
        if self.reply is not None:
            await self._await_reply(self.reply)
            if self.stage.mode == "approve" and self.text is None:
                await self._await_approval()
        if self.question.text:
            await asyncio.sleep(self._earliest - now())
        async for sentence in self._sentences(_LONGEST_BREAK):
            await self._say(sentence)
        self.completed = True

    def approve(self, text: str | None) -> None:
        self.text = text
        self._approved.set()

    @property
    def _earliest(self) -> float:
        return self.question.speech_ended + self.settings.turns.min_gap

    async def _await_reply(self, reply: Reply) -> None:
        if self.kind == "greeting" and self.stage.mode != "approve":
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.settings.visits.greeting_wait):
                    await reply.sentence(0)
            if reply.first_sentence_at is None:
                self.text = self.language.greeting
            return
        due = self.question.turn_ended + self.settings.expression.filler_after
        await self._fill_until(reply, 0, max(due, self._earliest))

    async def _fill_until(self, reply: Reply, index: int, due: float) -> Sentence | None:
        """Wait for that sentence, with a filler when it is `due` and now and then after."""
        fillers, stage = self.language.fillers, self.stage
        while self.settings.expression.fillers and self.question.text and stage.abilities.voiced:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    return await reply.sentence(index)
            self._filled = True
            filler = fillers[next(stage.filler_count) % len(fillers)]
            stage.bus.publish(Speaking(self.visit, filler, filler=True))
            await stage.speaker.say(filler, lambda: None, lambda spoken: None)
            due = now() + _FILLER_INTERVAL
        return await reply.sentence(index)

    async def _await_approval(self) -> None:
        text = " ".join([each.text async for each in self._sentences(_FILLER_INTERVAL)]).strip()
        self.proposal = random.getrandbits(31)
        self._enter("approval")
        self.stage.bus.publish(ReplyProposed(self.visit or "", self.proposal, text))
        await self._approved.wait()
        self._enter("thinking")

    async def _sentences(self, patience: float) -> AsyncIterator[Sentence]:
        reply, text = self.reply, self.text
        self._apologised = text is None and reply is not None and reply.first_sentence_at is None
        if text is not None:
            sentences = self._verbatim(text)
        elif reply is not None and not self._apologised:
            index = 0
            while next_one := await self._fill_until(reply, index, now() + patience):
                yield next_one
                index += 1
            return
        elif reply and reply.error and reply.error.fault in ("misconfigured", "over_budget"):
            sentences = [Sentence(self.language.out_of_order)]
        else:
            sentences = [Sentence(self.language.trouble)]
        for sentence in sentences:
            yield sentence

    def _verbatim(self, text: str) -> Iterable[Sentence]:
        """A person's words are not cleaned up like a model's, but may hold gestures."""
        gestures = self.stage.abilities.gestures
        if not any(f"[{name}]" in text for name in gestures):
            return [Sentence(" ".join(text.split()))]
        speech = SpeechText(self.language.sentence_rules, gestures)
        return [*speech.feed(text), *speech.finish()]

    async def _say(self, sentence: Sentence) -> None:
        def gesture() -> None:
            if sentence.gesture:
                self.stage.robot.gesture(sentence.gesture)

        def on_sound() -> None:
            gesture()
            if self.sounded_at is None:
                self.sounded_at = now()
                self.on_change(self)

        if not sentence.text:
            gesture()
            return
        self._enter("speaking")
        self.stage.bus.publish(Speaking(self.visit, sentence.text))
        await self.stage.speaker.say(sentence.text, on_sound, self.spoken.append)

    def _enter(self, state: Literal["thinking", "approval", "speaking"]) -> None:
        if state != self.state:
            self.state = state
            self.on_change(self)

    def report(self, visit: str, number: int, requests: int) -> TurnFinished:
        reply, origin = self.reply, self.question.speech_ended
        finished, prompt = reply and reply.finished, reply and reply.prompt

        def since(moment: float | None) -> float | None:
            return None if moment is None else round(moment - origin, 4)

        outcome: Literal["spoken", "interrupted", "failed", "unanswered"]
        if not self.completed:
            outcome = "interrupted" if self.spoken else "unanswered"
        else:
            outcome = "spoken" if self.spoken and not self._apologised else "failed"
        return TurnFinished(
            visit=visit,
            turn=number,
            kind=self.kind,
            outcome=outcome,
            heard=self.question.text,
            generated=reply.generated if reply else "",
            spoken=" ".join(self.spoken),
            language=self.language.tag,
            timings=Timings(
                speech_ended_at=time.time() - (now() - origin),
                turn_end=round(self.question.turn_ended - origin, 4),
                request=since(reply.requested_at if reply else None),
                first_token=since(reply.first_token_at if reply else None),
                first_sentence=since(reply.first_sentence_at if reply else None),
                first_sound=since(self.sounded_at),
            ),
            usage=finished.usage if finished else Usage(),
            requests=requests,
            model=finished.model if finished else None,
            fallback=finished.fallback if finished else False,
            fault=reply.error.fault if reply and reply.error else None,
            filler=self._filled,
            saw=prompt.saw if prompt else (),
            prompt=prompt.messages if prompt else (),
        )
