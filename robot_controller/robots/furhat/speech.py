"""The queue of what one connection has yet to say."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import NoReturn

from robot_controller.audio.clip import Clip
from robot_controller.concurrency import race
from robot_controller.robots.furhat.connection import Connection, Patience, Refused, quietly
from robot_controller.robots.furhat.utterance import Utterance
from robot_controller.robots.furhat.watched import Watched

_LONGEST_QUEUE = 100


class Speech:
    """Speaks utterances in order, and hands later ones to the robot while the first sounds."""

    def __init__(
        self,
        connection: Connection,
        patience: Patience,
        voice_is_set: Callable[[], Awaitable[None]],
        report: Callable[[bool], None],
    ) -> None:
        """`report` is told whether the robot's voice works."""
        self._connection, self._patience = connection, patience
        self._voice_is_set, self._report = voice_is_set, report
        self._queue: Watched[tuple[Utterance, ...]] = Watched(())

    @property
    def unspoken(self) -> list[Utterance]:
        return [each for each in self._queue.value if not each.over.is_set()]

    def add(self, utterance: Utterance) -> None:
        if len(self._queue.value) < _LONGEST_QUEUE:
            self._queue.set((*self._queue.value, utterance))
        else:
            utterance.over.set()

    def hush(self, *utterances: Utterance) -> None:
        """The robot can only stop all that it was sent, so that all ends if any of it does."""
        sent = [each for each in self.unspoken if each.sent]
        for utterance in (*utterances, *(sent if any(u in sent for u in utterances) else ())):
            utterance.hushed.set()
            if not utterance.sent:
                utterance.over.set()

    async def run(self) -> NoReturn:
        """What a lost connection takes with it is left in `unspoken`."""
        while True:
            first, *_ = await self._queue.differs_from(())
            try:
                if not first.over.is_set():
                    await self._speak(first)
            except Refused:
                self._report(False)
            first.over.set()
            self._queue.set(self._queue.value[1:])

    async def _speak(self, utterance: Utterance) -> None:
        await race(self._say(utterance), utterance.hushed.wait())
        if not utterance.hushed.is_set():
            self._report(True)
        elif sent := [each for each in self.unspoken if each.sent]:
            await quietly(self._connection.hush(sent[0]))
            for each in sent:
                each.over.set()

    async def _say(self, utterance: Utterance) -> None:
        if utterance.sound is not None and await self._play(utterance, utterance.sound):
            return
        await utterance.until_whole()
        if utterance.text and not utterance.sent:
            await self._voice_is_set()
            await self._connection.send_text(utterance, queued=False)
        if utterance.sent:
            following = self._connection.follow(utterance)
            await race(following, self._send_ahead(utterance), self._time(utterance))

    async def _play(self, utterance: Utterance, clip: Clip) -> bool:
        """Return False if the robot's voice has to say it, or the rest of it."""
        if await clip.read(0, 2) and self._connection.plays_sound and not utterance.over.is_set():
            utterance.sent = True
            with contextlib.suppress(Refused):
                await race(self._connection.play(utterance, clip), self._time(utterance))
                if clip.state == "whole" or utterance.hushed.is_set():
                    return True
        # The word that the sound broke off in is said again.
        utterance.progress = utterance.streamed = max(utterance.progress - 1, 0)
        utterance.sound, utterance.sent = None, False
        return utterance.hushed.is_set()

    async def _send_ahead(self, first: Utterance) -> NoReturn:
        """A robot that synthesises queued text ahead then leaves no silence before it."""
        while True:
            queue = self._queue.value
            unsent = [each for each in self.unspoken if not each.sent]
            if unsent and unsent[0].sound is None and not first.hushed.is_set():
                await self._voice_is_set()
                await self._connection.send_text(unsent[0], queued=True)
            else:
                await self._queue.differs_from(queue)

    async def _time(self, utterance: Utterance) -> None:
        """Stop a voice that never starts, or never ends."""
        await asyncio.sleep(self._patience.synthesis)
        if utterance.started or not self._connection.reports_sound:
            await utterance.until_whole()
            await asyncio.sleep(utterance.longest)
        self._report(False)
        self.hush(utterance)
