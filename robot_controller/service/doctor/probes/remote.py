"""Trials of the Remote API that need no person."""

import asyncio
from functools import partial

from robot_controller.concurrency import now
from robot_controller.robots.furhat.connection import Refused, Unreachable, without_status_words
from robot_controller.robots.furhat.remote.connection import RemoteConnection
from robot_controller.service.doctor.probes.common import (
    BARE_SYMBOLS,
    LONG_SENTENCE,
    MARKUP,
    Questions,
    new_sentence,
    watch_camera,
)


class RemoteTrials:
    def __init__(self, connection: RemoteConnection) -> None:
        self._connection = connection
        self._link, self._patience = connection.link, connection.link.patience
        self.synthesis: float | None = None
        """In seconds, once it has been measured."""

    def questions(self) -> Questions:
        camera = partial(watch_camera, self._connection, self._patience.answer)
        return {
            "what does the camera feed send?": camera,
            "how does a listen end in silence?": self._listen,
            "how does a stopped listen end?": self._stopped_listen,
            "what do two listens at once get?": self._two_listens,
            "what does it do with a bare & and <?": partial(self._say, BARE_SYMBOLS),
            "what does it do with SSML?": partial(self._say, MARKUP),
            "how long does its voice take to start on new text?": self._synthesis,
            "how long does a whole sentence take?": self._say,
            "how does the same sentence end when it is stopped?": self._stopped_say,
            "what does a say do to a listen?": self._say_during_listen,
            "what does a listen get during a say?": self._listen_during_say,
        }

    async def _synthesis(self) -> str:
        """This API reports only the end of speech, but a repeat needs no synthesis."""
        text, times = new_sentence(), [now()]
        for _ in range(2):
            await self._link.order(
                "say_post", 2 * self._patience.synthesis, text=text, blocking=True
            )
            times.append(now())
        self.synthesis = max(2 * times[1] - times[0] - times[2], 0)
        return f"{self.synthesis:.2f} s longer than on a repeat"

    async def _listen(self) -> str:
        return await self._outcome("listen_get")

    async def _say(self, text: str = LONG_SENTENCE) -> str:
        return await self._outcome("say_post", text=text, blocking=True)

    async def _stopped_listen(self) -> str:
        outcomes = await asyncio.gather(self._listen(), self._soon("listen_stop_post"))
        return outcomes[0]

    async def _two_listens(self) -> str:
        first, second = await asyncio.gather(self._listen(), self._soon("listen_get"))
        return f"the first: {first}; the second: {second}"

    async def _stopped_say(self) -> str:
        outcomes = await asyncio.gather(self._say(), self._soon("say_stop_post"))
        return outcomes[0]

    async def _say_during_listen(self) -> str:
        say = self._soon("say_post", text=LONG_SENTENCE, blocking=True)
        listened, said = await asyncio.gather(self._listen(), say)
        return f"the listen: {listened}; the say: {said}"

    async def _listen_during_say(self) -> str:
        said, listened = await asyncio.gather(self._say(), self._soon("listen_get"))
        return f"the listen: {listened}; the say: {said}"

    async def _soon(self, name: str, **parameters: object) -> str:
        await asyncio.sleep(self._patience.answer / 3)
        return await self._outcome(name, **parameters)

    async def _outcome(self, name: str, **parameters: object) -> str:
        began, timeout = now(), 2 * self._patience.synthesis
        try:
            success, message = await self._link.status(name, timeout, **parameters)
        except Unreachable:
            outcome = "no answer"
        except Refused:
            outcome = "an HTTP error"
        else:
            heard = name == "listen_get" and without_status_words(message)
            outcome = f"success={success}, {'a transcript' if heard else repr(message)}"
        return f"{outcome} after {now() - began:.1f} s"
