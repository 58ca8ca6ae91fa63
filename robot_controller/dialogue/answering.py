"""Runs one visit's replies and speech, as turn-taking asks for them."""

import asyncio
import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from robot_controller.concurrency import Tasks, now
from robot_controller.config.settings import Settings
from robot_controller.dialogue.delivery import deliver
from robot_controller.dialogue.playback import Speech
from robot_controller.dialogue.reply import Reply
from robot_controller.dialogue.responder import Responder
from robot_controller.dialogue.services import Profile, Services
from robot_controller.dialogue.turn import Halt, Thought, Turn
from robot_controller.dialogue.turn_taking import TurnTaking
from robot_controller.memory.persona import Briefing
from robot_controller.models.base import ModelError
from robot_controller.text.language import Language


class Brief(NamedTuple):
    """What holds as a reply is asked for."""

    briefing: Briefing
    language: Language
    elapsed: float


class _Thinking(NamedTuple):
    reply: Reply
    task: asyncio.Task[None]
    brief: Brief


class Taken(NamedTuple):
    """What came of a turn."""

    reply: Reply | None
    speech: Speech
    requests: int
    """Since the last turn, discarded ones included."""
    briefed_at: float | None


class Answering:
    """Owns the tasks that think and speak, and tells turn-taking how they fare."""

    def __init__(
        self,
        services: Services,
        profile: Profile,
        responder: Responder,
        turns: TurnTaking,
        tasks: Tasks,
        brief: Callable[[Thought], Brief],
        ready: asyncio.Task[None],
    ) -> None:
        """No reply is asked for before `ready` is done."""
        self._services, self._profile, self._responder = services, profile, responder
        self._turns, self._tasks, self._brief, self._ready = turns, tasks, brief, ready
        self._thinking: dict[Thought, _Thinking] = {}
        self._playing: tuple[Turn, Speech, asyncio.Task[None]] | None = None
        self._visitor_silent = asyncio.Event()
        self._requests = 0
        self._fillers = itertools.count()

    def think(self, thought: Thought, *, draft: bool) -> None:
        if thought not in self._thinking:
            self._start(thought)
        if not draft:
            self._thinking[thought].reply.wanted.set()

    def drop(self, thought: Thought) -> None:
        if thinking := self._thinking.pop(thought, None):
            self._tasks.cancel(thinking.task)
            self._requests += thinking.reply.requests

    def stop_thinking(self) -> None:
        """At once, without waiting for the robot to fall silent."""
        for thinking in self._thinking.values():
            self._tasks.cancel(thinking.task)

    def use_tools(self, thought: Thought, at: float) -> None:
        self._thinking[thought].reply.give_leave(at)

    def speak(self, turn: Turn, speech: Speech, settings: Settings) -> None:
        def on_sound() -> None:
            self._turns.sounded(now())
            self._services.refresh()

        def finished(_: object) -> None:
            self._turns.finished(" ".join(speech.spoken), now())
            self._services.refresh()

        reply = self._thinking[turn.thought].reply if turn.thought else None
        fillers = speech.language.fillers if settings.expression.fillers and turn.words else ()
        speech.on_sound, speech.filler = on_sound, partial(self._filler, reply, fillers)
        speech.visitor_silent = self._visitor_silent
        speech.manners = self._profile.manners if turn.text is None else None
        task = self._tasks.start(deliver(turn, reply, speech, self._services.playback, settings))
        task.add_done_callback(finished)
        self._playing = turn, speech, task

    def follow_visitor(self) -> None:
        if self._turns.visitor_is_speaking:
            self._visitor_silent.clear()
        else:
            self._visitor_silent.set()

    def hush(self) -> None:
        if self._playing:
            self._tasks.cancel(self._playing[2])

    def take(self, turn: Turn, language: Language) -> Taken:
        """The turn is over, so its reply is dropped."""
        thinking = self._thinking[turn.thought] if turn.thought else None
        if turn.thought:
            self.drop(turn.thought)
        requests, self._requests = self._requests, 0
        played = self._playing
        speech = played[1] if played and played[0] is turn else Speech(language)
        if thinking is None:
            return Taken(None, speech, requests, None)
        return Taken(thinking.reply, speech, requests, thinking.brief.elapsed)

    def _start(self, thought: Thought) -> None:
        def on_news(reply: Reply, halt: Halt | None) -> None:
            if halt:
                self._turns.halted(thought, halt)
                self._services.refresh()
            else:
                self._services.robot.prepare(reply.sentences[0].text)

        async def think() -> None:
            if not self._ready.done():
                await asyncio.wait([self._ready])
            await self._responder.respond(reply)

        def finished(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and task.exception():
                reply.error = ModelError("unavailable", "The reply could not be made.")
            reply.finish()

        brief = self._brief(thought)
        cue = self._profile.persona.wording.get(thought.cue, thought.cue)
        reply = Reply(brief.briefing, brief.language, thought.pending, cue, on_news)
        task = self._tasks.start(think())
        task.add_done_callback(finished)
        self._thinking[thought] = _Thinking(reply, task, brief)

    def _filler(self, reply: Reply | None, fillers: tuple[str, ...]) -> str | None:
        if reply and reply.using_tools:
            return reply.language.holding
        return fillers[next(self._fillers) % len(fillers)] if fillers else None
