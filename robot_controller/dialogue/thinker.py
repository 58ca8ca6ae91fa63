"""Starts a visit's replies, each with the scene of that moment in its prompt."""

import asyncio
from collections.abc import Callable
from weakref import WeakKeyDictionary

from robot_controller.attachments.base import Document
from robot_controller.dialogue.floor import wait_for
from robot_controller.dialogue.reply import Reply
from robot_controller.dialogue.stage import Profile, Stage
from robot_controller.dialogue.tasks import Tasks
from robot_controller.events import Notice
from robot_controller.memory.memory import Memory
from robot_controller.memory.persona import Briefing
from robot_controller.memory.prompt import Prompt
from robot_controller.models.base import Request
from robot_controller.text.language import Language

_LASTING_GESTURES = {"CloseEyes"}
"""Not for the model, which would not think to undo them."""


class Thinker:
    def __init__(
        self,
        stage: Stage,
        profile: Profile,
        memory: Memory,
        tasks: Tasks,
        visit: str,
        language: Callable[[], Language],
    ) -> None:
        self._stage = stage
        self._profile = profile
        self._memory = memory
        self._tasks = tasks
        self._visit = visit
        self._language = language
        self._work: dict[Reply, asyncio.Task[None]] = {}
        self._steered: dict[Reply, str | None] = {}
        self._requests = 0
        self._pages_told: WeakKeyDictionary[Document, tuple[int, ...]] = WeakKeyDictionary()
        self._first_look = tasks.start(self._look(afresh=True))

    def start(self, after: list[asyncio.Task[None]], pending: str = "", cue: str = "") -> Reply:
        """The prompt is built once the turns in `after` have put their words on the timeline."""
        profile, memory = self._profile, self._memory
        briefing = self._briefing()
        reply = Reply(profile.model, profile.persona, self._language(), briefing.gestures)
        unheard = memory.timeline.latest_heard()

        def build() -> Prompt:
            # By the time of a retry, the pending words may be on the timeline.
            still_pending = pending if memory.timeline.latest_heard() is unheard else ""
            return memory.prompts.build(briefing, still_pending, cue)

        async def think() -> None:
            await wait_for([*after, *([] if self._first_look.done() else [self._first_look])])
            await self._look()
            await reply.generate(build, memory.limits, self._visit)

        self._work[reply] = self._tasks.start(think())
        self._work[reply].add_done_callback(lambda _: reply.close())
        self._steered[reply] = briefing.steering
        return reply

    def drop(self, reply: Reply | None, *, spoken: bool = False) -> None:
        if reply is None or reply not in self._work:
            return
        self._tasks.cancel(self._work.pop(reply))
        self._requests += reply.requests
        steering = self._steered.pop(reply)
        if spoken and reply.prompt:
            self._stage.spend_steering(steering)
            for document, shown in reply.prompt.abridged:
                self._tell_of_abridgement(document, shown.pages)

    def _tell_of_abridgement(self, document: Document, pages: tuple[int, ...]) -> None:
        if self._pages_told.get(document) == pages:
            return
        self._pages_told[document] = pages
        if not pages:
            shown = "none of it"
        elif len(document.pages) == 1:
            shown = "a smaller version"
        else:
            shown = f"pages {', '.join(map(str, pages))} of {len(document.pages)}"
        text = f"An attachment does not fit in the prompt whole. The model was shown {shown}."
        self._stage.bus.publish(Notice(text, subject=document.name))

    def take_request_count(self) -> int:
        count, self._requests = self._requests, 0
        return count

    def warm(self) -> None:
        if self._profile.settings.model.sees_ahead and self._stage.mode != "manual":
            prompt = self._memory.prompts.build(self._briefing())
            self._profile.model.warm(Request(prompt.messages, visit=self._visit))

    async def _look(self, *, afresh: bool = False) -> None:
        if self._memory.uses_vision and (keyframe := await self._stage.sight.look(afresh=afresh)):
            self._memory.see(keyframe)

    def _briefing(self) -> Briefing:
        stage = self._stage
        gestures = stage.abilities.gestures - _LASTING_GESTURES
        if not self._profile.settings.expression.gestures:
            gestures = frozenset()
        return Briefing(self._language().name, gestures, stage.steering)
