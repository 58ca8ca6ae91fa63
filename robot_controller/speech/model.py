"""A Realtime server as a `Model`, so that it gets the deadlines, caps and fallback of any other."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from typing import NoReturn

from websockets.exceptions import InvalidStatus

from robot_controller.concurrency import BackOff, in_background, now, wait_at_most
from robot_controller.config.model import ModelSettings
from robot_controller.events import EventBus
from robot_controller.models.base import Capacity, Finished, ModelError, Request
from robot_controller.models.built_in import BuiltInModel
from robot_controller.models.openai.errors import unreachable
from robot_controller.speech.answer import parameters_for, pieces_of
from robot_controller.speech.dialling import dialler, explain
from robot_controller.speech.items import Item, SpeechRequest, items_of
from robot_controller.speech.session import Session

_SETUP_SECONDS = 10.0
_RENEW_AFTER = 50 * 60.0
"""OpenAI ends a session after an hour, which could be in mid-answer."""
_STEADY = 10.0
"""Seconds that a session must last for the next to be opened without a pause."""


class SpeechModel(BuiltInModel):
    """Keeps one session ready, and replaces it after each visit and whenever it is lost.

    A `SpeechRequest` is answered aloud, from the session's conversation. Any other, such as for a
    summary, brings its own and is answered in text.
    """

    def __init__(self, settings: ModelSettings, bus: EventBus) -> None:
        super().__init__(settings, bus)
        self._dial = dialler(settings)
        self._session: Session | None = None
        self._visit: str | None = None
        self._resting: Sequence[Item] = ()
        """What the conversation holds between answers: no sound, and no words of a draft."""
        self._answering = 0
        self._forgettings = 0
        self._error: ModelError | None = None
        self._needed, self._attempted = asyncio.Event(), asyncio.Event()

    async def run(self) -> NoReturn:
        back_off = BackOff(0.25, 30.0)
        while True:
            began = now()
            error = await self._serve()
            if error is None or (self._session and now() > began + _STEADY):
                back_off.reset()
            else:
                if self._session is None:
                    self._end_attempt(error)
                await wait_at_most(self._needed, back_off.take())
            self._session = None

    async def check(self) -> None:
        await self._connected()

    async def _connected(self) -> Session:
        """Raises `ModelError` if the next attempt to open a session fails."""
        while self._session is None or self._session.over.is_set():
            self._needed.set()
            await self._attempted.wait()
            if self._error:
                raise self._error.with_traceback(None)
        return self._session

    async def stream(self, request: Request) -> AsyncGenerator[str | Finished, None]:
        if isinstance(request, SpeechRequest):
            self._enter(request.visit)
        forgettings = self._forgettings
        session = await self._connected()
        if forgettings != self._forgettings:
            await asyncio.Event().wait()  # its visit is paused or over, and will cancel it
        parameters = parameters_for(request, self.settings)
        async with contextlib.AsyncExitStack() as exits:
            if isinstance(request, SpeechRequest):
                self._answering += 1
                exits.callback(self._answered)
                await self._put(request, session)
            else:
                parameters["input"] = [item.as_json() for item in items_of(request)]
            events = session.respond(parameters)
            await exits.enter_async_context(contextlib.aclosing(events))
            async for piece in pieces_of(events, self.settings):
                yield piece

    def capacity(self) -> Capacity:
        return Capacity(one_at_a_time=not self.settings.is_hosted)

    def can_spare(self) -> bool:
        """Sound that has gone to a server's own detector cannot be taken back."""
        return self.settings.is_like_openai

    def warm(self, request: Request) -> None:
        self._enter(request.visit)
        self._resting = items_of(request)
        self._rest()

    def forget(self) -> None:
        self._forgettings += 1
        self._resting, self._visit = (), None
        if self._session and self._session.is_used:
            self._session.close()

    def _enter(self, visit: str | None) -> None:
        if self._visit not in (None, visit):
            self.forget()
        self._visit = visit

    async def _put(self, request: SpeechRequest, session: Session) -> None:
        """OpenAI takes sound as an item. Hugging Face's server must find the speech by itself."""
        recording = request.recording
        items = items_of(request, recording)
        if recording and not self.settings.is_like_openai:
            session.hold(items[: items.index(Item("user", recording))])
            if not await session.detect(recording):
                items = items_of(request)
        session.hold(items)

    def _answered(self) -> None:
        self._answering -= 1
        self._rest()

    def _rest(self) -> None:
        if self._session and not self._answering:
            self._session.hold(self._resting)

    async def _serve(self) -> ModelError | None:
        """One session, from its opening to its end. None if it was we who ended it."""
        try:
            async with self._dial() as connection:
                session = Session(connection, self.settings)
                async with in_background(self._attend(session)):
                    await session.run()
                return session.error
        except InvalidStatus as refusal:
            said = bytes(refusal.response.body).decode(errors="replace")
            return explain(self.settings, said, refusal.response.status_code)
        except Exception as failure:  # of the network, a proxy or the handshake
            return unreachable(self.settings, failure)

    async def _attend(self, session: Session) -> None:
        if not await wait_at_most(session.ready, _SETUP_SECONDS):
            return session.close(unreachable(self.settings, TimeoutError()))
        self._session = session
        self._rest()
        self._end_attempt(None)
        await asyncio.sleep(_RENEW_AFTER)
        while self._answering:  # noqa: ASYNC110 (once an hour)
            await asyncio.sleep(1)
        return session.close(ModelError("unavailable", "The session was renewed."))

    def _end_attempt(self, error: ModelError | None) -> None:
        self._error = error
        self._needed.clear()
        self._attempted.set()
        self._attempted = asyncio.Event()
