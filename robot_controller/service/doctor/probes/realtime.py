"""Trials of the Realtime API that need no person."""

import asyncio
import contextlib
from functools import partial
from typing import Any

from websockets.exceptions import ConnectionClosed

from robot_controller.concurrency import now
from robot_controller.config.robot import RobotSettings
from robot_controller.robots.connecting import open_connection
from robot_controller.robots.furhat.realtime.connection import RealtimeConnection
from robot_controller.robots.furhat.realtime.link import Json, new_request_id
from robot_controller.service.doctor.probes import common
from robot_controller.service.doctor.probes.common import LONG_SENTENCE, Questions, Trial

_OPEN_ENDED = {"stop_no_speech": False, "stop_user_end": False, "stop_robot_start": False}


class RealtimeTrials:
    """The questions for the Realtime API, each with the requests that answer it."""

    def __init__(self, connection: RealtimeConnection, settings: RobotSettings) -> None:
        self._connection, self._settings = connection, settings
        self._link, self._patience = connection.link, connection.link.patience
        self._seen: list[Json] = []

    def questions(self) -> Questions:
        trials: Questions = {
            "is it the virtual Furhat?": self._virtual,
            "does it answer WebSocket pings?": self._pings,
            "how does it list its voices?": self._voice_list,
            "how often does it report people?": self._users,
            "what does its camera send?": partial(
                common.watch_camera, self._connection, self._patience.answer
            ),
            "what does a second listen get?": self._second_listen,
            "does a listen outlive its client?": self._leftover_listen,
            "how does a listen with default settings end in silence?": self._silence,
            "what does it do with a bare & and <?": partial(self._text, common.BARE_SYMBOLS),
            "what does it do with SSML?": partial(self._text, common.MARKUP),
            "what does it report when speech is stopped?": self._stop,
            "does it hear itself when it listens while it speaks?": self._echo,
        }
        return {question: partial(self._recorded, trial) for question, trial in trials.items()}

    async def _virtual(self) -> str:
        status = await self._link.ask("system.status", "system.status")
        return "yes" if status.get("virtual") else "no"

    async def _pings(self) -> str:
        with contextlib.suppress(TimeoutError, ConnectionClosed):
            async with asyncio.timeout(self._patience.answer):
                await (await self._link.socket.ping())
                return "yes"
        return "no"

    async def _voice_list(self) -> str:
        status = await self._link.ask("voice.status", "voice.status", voice_list=True)
        voices = status.get("voice_list") or []
        return f"{len(voices)}, such as {voices[0]!r}" if voices else "it lists none"

    async def _users(self) -> str:
        await self._link.send("users.start")
        await asyncio.sleep(self._patience.answer)
        await self._link.send("users.stop")
        return f"{len(self._all('users.data'))} times in {self._patience.answer:g} s"

    async def _second_listen(self) -> str:
        await self._send("listen.start", **_OPEN_ENDED)
        await self._wait_for("listen.start")
        second = await self._send("listen.start", **_OPEN_ENDED)
        error = await self._wait_for("error")
        if error is None:
            return "no error"
        with_id = "with" if error.get("request_id") == second else "without"
        return f"the error {error.get('message')!r}, {with_id} its request_id"

    async def _leftover_listen(self) -> str:
        async with open_connection(self._settings, "realtime", self._patience) as other:
            assert isinstance(other, RealtimeConnection)
            await other.link.ask("listen.start", "listen.start", **_OPEN_ENDED)
        await self._send("listen.start", **_OPEN_ENDED)
        return "yes" if await self._wait_for("error") else "no"

    async def _silence(self) -> str:
        began, listen = now(), await self._send("listen.start")
        ending = await self._wait_for("listen.end", listen, 2 * self._patience.synthesis)
        if ending is None:
            return f"it is still open after {now() - began:.0f} s"
        return f"{ending.get('cause')} after {now() - began:.1f} s"

    async def _text(self, text: str) -> str:
        ending = await self._speak(text)
        if ending is None or ending.get("failed"):
            return "it fails to speak"
        return "it says: " + " ".join(str(each.get("word")) for each in self._all("speak.word"))

    async def _stop(self) -> str:
        first = await self._send("speak.text", text=LONG_SENTENCE, monitor_words=True)
        queued = await self._send("speak.text", text="This is never said.", abort=False)
        await self._wait_for("speak.word", seconds=self._patience.synthesis)
        await self._link.send("speak.stop")
        stopped = await self._wait_for("speak.end", first)
        discarded = await self._wait_for("speak.end", queued)
        report = f"the text {stopped.get('text')!r}" if stopped else "nothing"
        return f"{report}, and {'an' if discarded else 'no'} end for a queued sentence"

    async def _echo(self) -> str:
        await self._send("listen.start", partial=True, **_OPEN_ENDED)
        await self._speak(LONG_SENTENCE)
        heard = await self._wait_for("hear.partial") or self._all("hear.end")
        return "yes, unless someone spoke" if heard else "no"

    async def _speak(self, text: str) -> Json | None:
        speech = await self._send("speak.text", text=text, monitor_words=True)
        return await self._wait_for("speak.end", speech, 2 * self._patience.synthesis)

    async def _send(self, name: str, **fields: Any) -> str:
        await self._link.send(name, request_id=(request_id := new_request_id()), **fields)
        return request_id

    async def _recorded(self, trial: Trial) -> str:
        self._seen = []
        with self._link.receiving(self._seen.append):
            return await trial()

    def _all(self, name: str) -> list[Json]:
        return [each for each in self._seen if each["type"].removeprefix("response.") == name]

    async def _wait_for(
        self, name: str, request_id: str | None = None, seconds: float | None = None
    ) -> Json | None:
        deadline = now() + (seconds or self._patience.answer)
        while now() < deadline:
            for message in self._all(name):
                if request_id in (None, message.get("request_id")):
                    return message
            await asyncio.sleep(0.02)
        return None
