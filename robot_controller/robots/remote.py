"""A connection through the Remote API, with the ZeroMQ feed as its camera."""

import asyncio
import contextlib
import ipaddress
import math
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

from robot_controller.concurrency import now
from robot_controller.robots.base import (
    Abilities,
    PeopleSeen,
    Person,
    Setup,
    SoundStarted,
    Transcript,
)
from robot_controller.robots.connection import (
    Connection,
    Faces,
    Refused,
    Target,
    Voice,
    without_status_words,
)
from robot_controller.robots.feed import read_feed
from robot_controller.robots.remote_link import RemoteLink
from robot_controller.robots.utterance import Utterance

END_SILENCE = 0.8
"""The skill engine's default. This API cannot set it."""
_LONGEST_LISTEN = 60
_USERS_INTERVAL = 0.3
# This API reports nothing while it speaks, so progress is estimated from a usual voice.
_SYNTHESIS = 0.4
_SECONDS_A_WORD = 0.4


class RemoteConnection(Connection):
    api = "remote"

    def __init__(self, link: RemoteLink, address: str, feed_port: int, gestures: set[str]) -> None:
        self.link = link
        self.abilities = Abilities(gestures=frozenset(gestures))
        self._address, self._feed_port = address, feed_port
        self._requests: set[asyncio.Task[Any]] = set()
        self._listen: asyncio.Task[Any] | None = None
        self._speech: asyncio.Task[Any] | None = None
        self._speech_began = self._speech_should_end = 0.0

    async def is_virtual(self) -> bool:
        """This API does not tell. But the SDK runs on this machine, and has no camera feed."""
        address = self._address.strip("[]")
        if not ipaddress.ip_address(address).is_loopback:
            return False
        try:
            async with asyncio.timeout(self.link.patience.answer):
                _, writer = await asyncio.open_connection(address, self._feed_port)
        except ConnectionRefusedError:
            await self._send("get")  # raises if it is the whole robot that is gone
            return True
        except OSError:
            return False
        writer.close()
        return False

    async def watch(self) -> NoReturn:
        while True:
            with contextlib.suppress(Refused):
                people = [
                    Person(user.id, math.hypot(user.location.x or 0, user.location.z or 0))
                    for user in await self.link.call("users_get") or ()
                    if user and user.id and user.location
                ]
                self.emit(PeopleSeen(tuple(sorted(people, key=lambda person: person.distance))))
            await asyncio.sleep(_USERS_INTERVAL)

    async def stream_camera(self, deliver: Callable[[bytes], None]) -> NoReturn:
        await read_feed(self._address, self._feed_port, deliver, self.link.patience.answer)

    async def stop_camera(self) -> None:
        """The feed ends with its socket."""

    async def listen(self, setup: Setup) -> None:
        # Some robots speak on after `say/stop`, and would hear themselves.
        await _ends_within(self._speech, self._speech_should_end - now())
        await self._send("listen_stop_post")  # a leftover listen makes the robot deaf
        request = self.link.status("listen_get", _LONGEST_LISTEN, language=setup.language)
        self._listen = self._start(request)
        success, message = await asyncio.shield(self._listen)
        text = without_status_words(message)
        if message == "FAILED" or (text and not success):
            raise Refused("The robot could not listen.")
        if text:
            self.emit(Transcript(text, silence=END_SILENCE))

    async def stop_listening(self) -> None:
        await self._stop(self._listen, "listen_stop_post")

    async def say(self, utterance: Utterance) -> None:
        if self._listen is not None and not self._listen.done():
            await self._send("listen_stop_post")
        length = _SYNTHESIS + _SECONDS_A_WORD * len(utterance.words)
        self._speech_began, self._speech_should_end = now(), now() + length
        timeout = self.link.patience.synthesis + utterance.longest + self.link.patience.answer
        self._speech = self._start(
            self.link.order("say_post", timeout, text=utterance.text, blocking=True, abort=True)
        )
        utterance.started = True
        self.emit(SoundStarted())
        await asyncio.shield(self._speech)
        utterance.progress = len(utterance.words)

    async def hush(self, utterance: Utterance) -> None:
        if utterance.started:
            words = int((now() - self._speech_began - _SYNTHESIS) / _SECONDS_A_WORD)
            utterance.progress = max(0, min(words, len(utterance.words) - 1))
        utterance.over.set()
        await self._stop(self._speech, "say_stop_post")

    async def look(self, target: Target) -> None:
        if isinstance(target, tuple):
            await self.link.order("attend_post", location=",".join(map(str, target)))
        elif target is None:
            await self.link.order("attend_post", user="CLOSEST")
        else:
            await self.link.order("attend_post", userid=target)

    async def gesture(self, name: str) -> None:
        await self.link.order("gesture_post", name=name)

    async def light(self, colour: str) -> None:
        red, green, blue = bytes.fromhex(colour.removeprefix("#"))
        await self.link.order("led_post", red=red, green=green, blue=blue)

    async def voices(self) -> tuple[str | None, list[Voice]]:
        voices = await self.link.call("voices_get") or ()
        return None, [Voice(v.name, v.name, v.language or "") for v in voices if v and v.name]

    async def set_voice(self, voice: Voice) -> None:
        await self.link.order("voice_post", name=voice.id)

    async def request_voice(self, setup: Setup) -> None:
        if not setup.voice:
            raise Refused("This API takes a voice only by its name.")
        await self.link.order("voice_post", name=setup.voice.partition(" (")[0])

    async def faces(self) -> Faces:
        return Faces()

    async def set_face(self, face: str) -> None:
        mask, _, character = face.rpartition(" - ")
        await self.link.order("face_post", mask=mask or "adult", character=character)

    async def rest(self) -> None:
        await asyncio.gather(
            self._stop(self._speech, "say_stop_post"),
            self.stop_listening(),
            self.light("#000000"),
            return_exceptions=True,
        )

    async def close(self) -> None:
        for request in self._requests:
            request.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)

    def _start(self, request: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Begin a blocking request that can be followed after its caller has given up on it."""
        task = asyncio.create_task(request)
        self._requests.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, request: asyncio.Task[Any]) -> None:
        self._requests.discard(request)
        if not request.cancelled():
            request.exception()  # `watch` notices a lost robot; nobody else may be waiting

    async def _send(self, name: str) -> None:
        """For calls whose answer does not matter: a robot may object to a needless stop."""
        with contextlib.suppress(Refused):
            await self.link.call(name)

    async def _stop(self, request: asyncio.Task[Any] | None, name: str) -> None:
        """Each request has its own socket, so a stop can overtake the one it is meant for."""
        for _ in range(3):
            await self._send(name)
            if await _ends_within(request, 0.05):
                return


async def _ends_within(request: asyncio.Task[Any] | None, seconds: float) -> bool:
    if request is not None and not request.done():
        await asyncio.wait([request], timeout=max(seconds, 0))
    return request is None or request.done()
