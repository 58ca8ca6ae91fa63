"""Keeps one connection's microphone open while that is wished for, and notices deafness."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from robot_controller.concurrency import BackOff, now, race
from robot_controller.robots.base import Setup, Transcript, VoiceHeard
from robot_controller.robots.furhat.connection import (
    Connection,
    Faculty,
    Patience,
    Refused,
    quietly,
)
from robot_controller.robots.furhat.watched import Watched
from robot_controller.robots.furhat.wishes import Wishes

_SHORTEST_LISTEN = 0.05
_SIGNS_OF_DEAFNESS = 3
_EARSHOT = 2.0
"""In metres."""
_BEATS_OF_A_SENTENCE = 3


class Hearing:
    """The listens of one connection, each begun as the last one ends."""

    def __init__(
        self,
        connection: Connection,
        wishes: Wishes,
        patience: Patience,
        report: Callable[[Faculty, bool], None],
    ) -> None:
        self._connection, self._wishes = connection, wishes
        self._patience, self._report = patience, report
        self._heard_at = 0.0
        self._mid_speech = Watched(False)
        self._unheard = 0
        """How often someone was seen to speak since words were last recognised."""

    def heard(self, event: VoiceHeard | Transcript) -> None:
        self._heard_at = now()
        self._mid_speech.set(isinstance(event, VoiceHeard) or not event.final)
        if isinstance(event, Transcript):
            self._report("listening", True)
            if event.text:
                self._unheard = 0
                self._report("recognition", True)

    async def run(self) -> NoReturn:
        connection, microphone = self._connection, self._wishes.microphone
        refusals, back_off = 0, BackOff(_SHORTEST_LISTEN, self._patience.back_off)
        await quietly(connection.stop_listening())  # one may be left over
        while True:
            if (setup := await microphone.differs_from(None)) is None:
                continue
            began = self._heard_at = now()
            self._mid_speech.set(False)
            try:
                still_open = await race(
                    connection.listen(setup), self._until_changed(setup), self._until_stale()
                )
            except Refused:
                refusals += 1
                if refusals >= _SIGNS_OF_DEAFNESS:
                    self._report("listening", False)
                await quietly(connection.stop_listening())
                await back_off.pause()
                continue
            refusals = 0
            back_off.reset()
            if still_open:
                await quietly(connection.stop_listening())
            else:
                self._report("listening", True)
                await asyncio.sleep(began + _SHORTEST_LISTEN - now())

    async def _until_changed(self, setup: Setup) -> None:
        """Closing takes effect at once, but another way of listening waits for a pause."""
        microphone = self._wishes.microphone
        await microphone.differs_from(setup)
        while (wish := microphone.value) and self._mid_speech.value and not self._is_quiet():
            pause = self._mid_speech.differs_from(True)
            await race(pause, microphone.differs_from(wish), asyncio.sleep(self._patience.answer))

    async def _until_stale(self) -> None:
        """Return in a quiet moment, once the listen is old or has missed someone's speech.

        A recogniser can die without an error, and a new listen may bring it back.
        """
        if not self._connection.listens_for_ever:
            await asyncio.Event().wait()
        beats, spoke_at, missed = 0, now(), False
        while True:
            await asyncio.sleep(self._patience.heartbeat)
            if any(p.speaking and p.distance <= _EARSHOT for p in self._wishes.people):
                beats, spoke_at = beats + 1, now()
                if beats == _BEATS_OF_A_SENTENCE:
                    self._unheard, missed = self._unheard + 1, True
                continue
            beats = 0
            if not self._is_quiet() or now() - spoke_at < self._patience.answer:
                continue
            if self._unheard >= _SIGNS_OF_DEAFNESS:
                self._report("recognition", False)
            if (missed and self._unheard) or now() - self._heard_at > self._patience.renewal:
                return

    def _is_quiet(self) -> bool:
        """Whether the recogniser has been silent for so long that no final is on its way."""
        setup = self._wishes.microphone.value
        return now() - self._heard_at > self._patience.answer + (setup.end_silence if setup else 0)
