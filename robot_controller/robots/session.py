"""Keeps the wishes true for as long as one connection lasts."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

from robot_controller.concurrency import Channel, now
from robot_controller.robots.appearance import Appearance
from robot_controller.robots.base import Setup
from robot_controller.robots.connection import Connection, Patience, Refused, RobotError
from robot_controller.robots.utterance import Utterance
from robot_controller.robots.waiting import Watched, race
from robot_controller.robots.wishes import Wishes

T = TypeVar("T")
Faculty = Literal["hearing", "speech"]

_REST_SECONDS = 0.6
_VOICE_WAIT = 1.0
_SHORTEST_LISTEN = 0.05
_REFUSALS_OF_A_DEAF_ROBOT = 3
_LONGEST_VOICE_RETRY = 60.0


class Session:
    def __init__(
        self,
        connection: Connection,
        wishes: Wishes,
        appearance: Appearance,
        patience: Patience,
        report: Callable[[Faculty, bool], None],
        deliver_frame: Callable[[bytes], None],
    ) -> None:
        self.connection = connection
        self.utterances: Channel[Utterance] = Channel(1)
        self.gestures: Channel[str] = Channel(4)
        self._wishes, self._appearance, self._patience = wishes, appearance, patience
        self._report, self._deliver_frame = report, deliver_frame
        self._dressed_for: Watched[Setup | None] = Watched(None)

    async def run(self) -> None:
        """Raise `Unreachable` when the connection is lost. If cancelled, put the robot at rest."""
        connection, wishes = self.connection, self._wishes
        try:
            await race(
                self._listen(),
                self._speak(),
                self._dress(),
                self._film(),
                self._gesture(),
                _keep(wishes.attention, lambda attention: connection.look(attention.target)),
                _keep(wishes.colour, connection.light),
                connection.watch(),
            )
        except asyncio.CancelledError:
            with contextlib.suppress(RobotError, TimeoutError):
                async with asyncio.timeout(_REST_SECONDS):
                    await connection.rest()
            raise

    async def _listen(self) -> None:
        microphone, refusals = self._wishes.microphone, 0
        await _quietly(self.connection.stop_listening())  # one may be left over
        while True:
            await microphone.differs_from(None)
            if (setup := microphone.value) is None:
                continue
            began = now()
            try:
                changed = await race(self.connection.listen(setup), microphone.differs_from(setup))
            except Refused:
                refusals += 1
                if refusals >= _REFUSALS_OF_A_DEAF_ROBOT:
                    self._report("hearing", False)
                await _quietly(self.connection.stop_listening())
                await asyncio.sleep(min(_SHORTEST_LISTEN * refusals**2, self._patience.back_off))
                continue
            refusals = 0
            if changed:
                await _quietly(self.connection.stop_listening())
            else:
                self._report("hearing", True)
                await asyncio.sleep(began + _SHORTEST_LISTEN - now())

    async def _speak(self) -> None:
        """A say that the connection takes with it ends only after `Disconnected` is reported."""
        async for utterance in self.utterances:
            try:
                await self._wait_for_voice(utterance)
                if not utterance.hushed.is_set():
                    await self._utter(utterance)
            except Refused:
                self._report("speech", False)
            utterance.over.set()

    async def _wait_for_voice(self, utterance: Utterance) -> None:
        """Right after a change of language, the old voice would mangle the first sentence."""

        async def dressed() -> None:
            while self._dressed_for.value != self._wishes.appearance.value:
                await self._dressed_for.differs_from(self._dressed_for.value)

        if self._dressed_for.value != self._wishes.appearance.value:
            await race(dressed(), utterance.hushed.wait())

    async def _utter(self, utterance: Utterance) -> None:
        async def overdue() -> None:
            await asyncio.sleep(self._patience.synthesis)
            if utterance.started or not self.connection.reports_sound:
                await asyncio.sleep(utterance.longest)

        cut_short = await race(self.connection.say(utterance), utterance.hushed.wait(), overdue())
        if not utterance.hushed.is_set():
            self._report("speech", not cut_short)
        if cut_short:
            await _quietly(self.connection.hush(utterance))

    async def _dress(self) -> None:
        wish = self._wishes.appearance
        while True:
            setup = wish.value
            if setup is None:
                await wish.differs_from(None)
            else:
                await race(self._put_on(setup), wish.differs_from(setup))

    async def _put_on(self, setup: Setup) -> None:
        worn: set[str] = set()

        async def put_on_voice() -> bool:
            with contextlib.suppress(Refused):
                return await self._appearance.put_on_voice(self.connection, setup, worn)
            return False

        self._dressed_for.set(None)
        # Speech waits for the voice, but not for a robot that leaves the request unanswered.
        giving_up = asyncio.get_running_loop().call_later(_VOICE_WAIT, self._dressed_for.set, setup)
        try:
            settled, pause = await put_on_voice(), self._patience.voices
        finally:
            giving_up.cancel()
        self._dressed_for.set(setup)
        await _quietly(self._appearance.put_on_face(self.connection, setup))
        while not settled:
            await asyncio.sleep(pause)
            settled, pause = await put_on_voice(), min(pause * 1.5, _LONGEST_VOICE_RETRY)
        await asyncio.Event().wait()

    async def _film(self) -> None:
        camera = self._wishes.camera
        while True:
            await camera.differs_from(False)
            await race(
                self.connection.stream_camera(self._deliver_frame), camera.differs_from(True)
            )
            await self.connection.stop_camera()

    async def _gesture(self) -> None:
        async for name in self.gestures:
            await _quietly(self.connection.gesture(name))


async def _keep(wish: Watched[T | None], grant: Callable[[T], Awaitable[None]]) -> None:
    while True:
        if (value := wish.value) is not None:
            await _quietly(grant(value))
        await wish.differs_from(value)


async def _quietly(request: Awaitable[None]) -> None:
    """A refused glance or gesture is not worth the operator's attention."""
    with contextlib.suppress(Refused):
        await request
