"""Streams sound to the robot, with lip-sync, and follows how far it has played."""

import asyncio
import base64
import itertools
import re
from bisect import bisect_right
from typing import NoReturn

from robot_controller.audio.clip import Clip
from robot_controller.concurrency import now, race, wait_at_most
from robot_controller.robots.furhat.connection import Refused
from robot_controller.robots.furhat.people import numbers
from robot_controller.robots.furhat.realtime.link import Json, RealtimeLink, new_request_id
from robot_controller.robots.furhat.utterance import Utterance

_CHUNK_BYTES = 9600
_ASSUMED_DELAY = 0.3
"""Until sound starts, on a robot that has not said by then."""
_TICK = 0.05
_LETTERS_A_SECOND = 15
"""A usual pace, for as long as the sound's whole length is not known."""


class Playback:
    """One stream. Its words are estimated from the time, since the robot sees only sound.

    A robot may answer with `speak.start`, with counts of bytes or only with `speak.end`, and may
    leave out the request's id. Whether it queues streams is unknown, so they never overlap.
    """

    def __init__(self, link: RealtimeLink, utterance: Utterance, clip: Clip) -> None:
        self._link, self._utterance, self._clip = link, utterance, clip
        self._id = new_request_id()
        self._sent = 0
        self._origin = now() + _ASSUMED_DELAY
        """When the first sample played, or will."""
        self._open = self._failed = False
        self._ended = asyncio.Event()
        self.answered = False
        """Whether the robot has shown that it plays streams."""

    async def run(self) -> None:
        """Return when the sound is over. Raise `Refused` if the robot did not play it."""
        await race(self._send(), self._follow(), self._ended.wait())
        if self._failed or not self.answered:
            self._utterance.progress = 0
            raise Refused("The robot did not play streamed sound.")
        self._advance(self._clip.seconds)

    async def stop(self, report_wait: float) -> None:
        """Its last reports are waited for, or they could pass for those of the next stream."""
        await self._close()
        await self._link.send("speak.stop")
        await wait_at_most(self._ended, report_wait)

    def receive(self, name: str, message: Json) -> None:
        request_id = message.get("request_id")
        if request_id not in (self._id, None) or self._utterance.over.is_set():
            return
        match name:
            case "speak.start":
                self._played(0)
            case "speak.audio.buffer" if counts := numbers(message, "played", "received"):
                # The counts may include earlier streams.
                played = counts[0] - max(counts[1] - self._sent, 0)
                self.answered, self._origin = True, now() + _ASSUMED_DELAY
                if played > 0:
                    self._played(played / 2 / self._clip.sample_rate)
            case "speak.end" if self._utterance.hushed.is_set() or not message.get("aborted"):
                self._failed = bool(message.get("failed"))
                if self._failed or not self._open:
                    self.answered = True
                    self._ended.set()
            case "error" if request_id or re.search("(?i)audio|speak", str(message.get("message"))):
                self._failed = True
                self._ended.set()

    async def _send(self) -> None:
        """Return at the end of the sound, even if the robot leaves that unreported."""
        clip, self._open = self._clip, True
        await self._link.send(
            "speak.audio.start", request_id=self._id, sample_rate=clip.sample_rate, lipsync=True
        )
        while pcm := await clip.read(self._sent, _CHUNK_BYTES):
            self._sent += len(pcm)
            await self._link.send("speak.audio.data", audio=base64.b64encode(pcm).decode())
            await asyncio.sleep(0)  # a socket with room to spare never makes its writer wait
        await self._close()
        closed_at, grace = now(), self._link.patience.answer / 3
        while (left := max(self._origin + clip.seconds, closed_at) + grace - now()) > 0:
            if await wait_at_most(self._ended, left):
                return

    async def _close(self) -> None:
        if self._open:
            self._open = False
            await self._link.send("speak.audio.end")

    async def _follow(self) -> NoReturn:
        while True:
            await asyncio.sleep(_TICK)
            if now() >= self._origin:
                self._advance(now() - self._origin)

    def _played(self, seconds: float) -> None:
        self.answered, self._origin = True, now() - seconds
        self._advance(seconds)

    def _advance(self, seconds: float) -> None:
        if self._utterance.hushed.is_set():
            return
        self._utterance.catch_up()
        clip, words = self._clip, self._utterance.words
        letters = [0, *itertools.accumulate(len(word) + 1 for word in words)]
        length = clip.seconds
        if clip.state != "whole":
            length = max(length, letters[-1] / _LETTERS_A_SECOND)
        count = bisect_right(letters, letters[-1] * min(seconds, clip.seconds) / length)
        self._utterance.begin()
        self._utterance.reach(max(count, self._utterance.progress))
