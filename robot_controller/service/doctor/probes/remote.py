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
    Trial,
    new_sentence,
    watch_camera,
)


class RemoteTrials:
    """The questions for the Remote API, each with the calls that answer it."""

    def __init__(self, connection: RemoteConnection) -> None:
        self._connection = connection
        self._link, self._patience = connection.link, connection.link.patience
        self.synthesis: float | None = None
        """In seconds, once it has been measured."""

    def questions(self) -> Questions:
        say = partial(self._outcome, "say_post", text=LONG_SENTENCE, blocking=True)
        listen = partial(self._outcome, "listen_get")
        stop_say = partial(self._outcome, "say_stop_post")
        stop_listen = partial(self._outcome, "listen_stop_post")
        camera = partial(watch_camera, self._connection, self._patience.answer)
        return {
            "what does the camera feed send?": camera,
            "how does a listen end in silence?": listen,
            "how does a stopped listen end?": self._overlap(listen, stop_listen),
            "what do two listens at once get?": self._overlap(
                listen, listen, "the first: {}; the second: {}"
            ),
            "what does it do with a bare & and <?": partial(say, text=BARE_SYMBOLS),
            "what does it do with SSML?": partial(say, text=MARKUP),
            "how long does its voice take to start on new text?": self._synthesis,
            "how long does a whole sentence take?": say,
            "how does the same sentence end when it is stopped?": self._overlap(say, stop_say),
            "what does a say do to a listen?": self._overlap(
                listen, say, "the listen: {}; the say: {}"
            ),
            "what does a listen get during a say?": self._overlap(
                say, listen, "the say: {}; the listen: {}"
            ),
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

    def _overlap(self, first: Trial, second: Trial, report: str = "{}") -> Trial:
        """A trial in which the second call is made soon after the first has begun."""

        async def soon() -> str:
            await asyncio.sleep(self._patience.answer / 3)
            return await second()

        async def both() -> str:
            return report.format(*await asyncio.gather(first(), soon()))

        return both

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
