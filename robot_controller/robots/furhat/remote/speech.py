"""Speech over the Remote API, which reports nothing but its end, so the rest is estimated."""

import asyncio
from typing import Any, NoReturn

from robot_controller.concurrency import now
from robot_controller.robots.furhat.remote.link import RemoteLink, ends_within
from robot_controller.robots.furhat.utterance import Utterance
from robot_controller.robots.waiting import race
from robot_controller.text.words import SECONDS_A_WORD

_SYNTHESIS = 0.4


class RemoteSpeech:
    """The blocking `say` requests of the utterances that are not over, oldest first."""

    def __init__(self, link: RemoteLink) -> None:
        self._link = link
        self._requests: dict[Utterance, asyncio.Task[Any]] = {}
        self._last: asyncio.Task[Any] | None = None
        self._sent_at = self._should_end = 0.0

    async def send(self, utterance: Utterance, *, queued: bool) -> None:
        if queued:
            # Each request has its own socket, so one sent too soon could overtake the one before.
            await ends_within(self._last, self._sent_at + _SYNTHESIS - now())
        if utterance.over.is_set():
            return
        self._requests = {each: r for each, r in self._requests.items() if not each.over.is_set()}
        patience, self._sent_at = self._link.patience, now()
        begins = max(self._should_end, now()) if queued else now()
        self._should_end = begins + _SYNTHESIS + SECONDS_A_WORD * len(utterance.words)
        longest = sum(patience.synthesis + each.longest for each in (*self._requests, utterance))
        request = self._link.order(
            "say_post",
            longest + patience.answer,
            text=utterance.text,
            blocking=True,
            abort=not queued,
        )
        self._last = self._requests[utterance] = self._link.start(request)
        utterance.sent = True

    async def follow(self, utterance: Utterance) -> None:
        async def estimate_words() -> NoReturn:
            await asyncio.sleep(_SYNTHESIS)
            while True:
                utterance.reach(utterance.progress + 1)
                await asyncio.sleep(SECONDS_A_WORD)

        async def ended() -> None:
            """The end of a later one will do, should a robot answer only its newest request."""
            request = self._requests[utterance]
            while not await ends_within(request, SECONDS_A_WORD):
                if self._last and self._last.done() and not self._last.exception():
                    return
            request.result()

        utterance.begin()
        try:
            await race(ended(), estimate_words())
        except BaseException:
            # The word that it has come to is only a guess, and is not claimed.
            utterance.progress = max(utterance.progress - 1, 0)
            raise
        utterance.reach(len(utterance.words))

    async def stop(self) -> None:
        for utterance in self._requests:
            utterance.over.set()
        await self._link.stop(self._last, "say_stop_post")

    async def until_silent(self) -> None:
        """Some robots speak on after `say/stop`, and would hear themselves."""
        await ends_within(self._last, self._should_end - now())
