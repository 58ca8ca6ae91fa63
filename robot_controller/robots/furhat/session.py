"""Keeps the wishes true for as long as one connection lasts."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from robot_controller.concurrency import BackOff, Channel, race
from robot_controller.robots.base import Setup
from robot_controller.robots.furhat.appearance import Appearance
from robot_controller.robots.furhat.connection import (
    Connection,
    Faculty,
    Patience,
    Refused,
    RobotError,
    quietly,
)
from robot_controller.robots.furhat.hearing import Hearing
from robot_controller.robots.furhat.people import Tracker
from robot_controller.robots.furhat.speech import Speech
from robot_controller.robots.furhat.streams import Streams
from robot_controller.robots.furhat.watched import Watched
from robot_controller.robots.furhat.wishes import Wishes

T = TypeVar("T")

_REST_SECONDS = 0.6
_VOICE_WAIT = 1.0
_LONGEST_VOICE_RETRY = 60.0


class Session:
    """All that lasts as long as one connection: its speech, its hearing and its streams."""

    def __init__(
        self,
        connection: Connection,
        wishes: Wishes,
        appearance: Appearance,
        patience: Patience,
        report: Callable[[Faculty, bool], None],
        streams: Streams,
    ) -> None:
        self.connection = connection
        self.speech = Speech(connection, patience, self._voice_is_set, partial(report, "speech"))
        self.hearing = Hearing(connection, wishes, patience, report)
        self.tracker = Tracker()
        self.gestures: Channel[str] = Channel(4)
        self._wishes, self._appearance, self._patience = wishes, appearance, patience
        self._streams = streams
        self._voice_set_for: Watched[Setup | None] = Watched(None)

    async def run(self) -> None:
        """Raise `Unreachable` when the connection is lost. If cancelled, put the robot at rest."""
        connection, wishes = self.connection, self._wishes
        try:
            await race(
                self.hearing.run(),
                self.speech.run(),
                self._keep_appearance(),
                self._stream_camera(),
                self._stream_sound(),
                self._make_gestures(),
                _keep(wishes.attention, lambda attention: connection.look(attention[0])),
                _keep(wishes.colour, connection.light),
                connection.watch(),
            )
        except asyncio.CancelledError:
            with contextlib.suppress(RobotError, TimeoutError):
                async with asyncio.timeout(_REST_SECONDS):
                    await connection.rest()
            raise

    async def _voice_is_set(self) -> None:
        """Right after a change of language, the old voice would mangle the first sentence."""
        while self._voice_set_for.value != self._wishes.appearance.value:
            await self._voice_set_for.differs_from(self._voice_set_for.value)

    async def _keep_appearance(self) -> None:
        wish = self._wishes.appearance
        while True:
            if setup := await wish.differs_from(None):
                await race(self._set_appearance(setup), wish.differs_from(setup))

    async def _set_appearance(self, setup: Setup) -> None:
        already_set: set[str] = set()

        async def set_voice() -> bool:
            with contextlib.suppress(Refused):
                return await self._appearance.set_voice(self.connection, setup, already_set)
            return False

        self._voice_set_for.set(None)
        # Speech waits for the voice, but not for a robot that leaves the request unanswered.
        loop = asyncio.get_running_loop()
        giving_up = loop.call_later(_VOICE_WAIT, self._voice_set_for.set, setup)
        try:
            settled = await set_voice()
        finally:
            giving_up.cancel()
        self._voice_set_for.set(setup)
        await quietly(self._appearance.set_face(self.connection, setup))
        back_off = BackOff(self._patience.voices, _LONGEST_VOICE_RETRY)
        while not settled:
            await back_off.pause()
            settled = await set_voice()
        await asyncio.Event().wait()

    async def _stream_camera(self) -> None:
        wish, deliver = self._streams.camera_wanted, self._streams.deliver_frame
        while True:
            await wish.differs_from(False)
            await race(self.connection.stream_camera(deliver), wish.differs_from(True))
            await self.connection.stop_camera()

    async def _stream_sound(self) -> None:
        wish, deliver = self._streams.sample_rate_wanted, self._streams.deliver_sound
        while True:
            if rate := await wish.differs_from(None):
                await race(self.connection.stream_sound(rate, deliver), wish.differs_from(rate))
                await self.connection.stop_sound()

    async def _make_gestures(self) -> None:
        async for name in self.gestures:
            await quietly(self.connection.gesture(name))


async def _keep(wish: Watched[T | None], grant: Callable[[T], Awaitable[None]]) -> None:
    while True:
        if (value := wish.value) is not None:
            await quietly(grant(value))
        await wish.differs_from(value)
