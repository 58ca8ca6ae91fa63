"""A connection through the Remote API, with the ZeroMQ feeds as its camera and microphone."""

import asyncio
import contextlib
import ipaddress
import json
import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import zmq
import zmq.asyncio

from robot_controller.concurrency import now, race
from robot_controller.config.robot import RobotSettings
from robot_controller.robots.base import (
    LONGEST_LISTEN,
    Abilities,
    PeopleSeen,
    Setup,
    Sound,
    Transcript,
)
from robot_controller.robots.furhat.connection import (
    MAX_MESSAGE_BYTES,
    Connection,
    Faces,
    Refused,
    Target,
    Voice,
    without_status_words,
)
from robot_controller.robots.furhat.people import Box, numbers, read_box, read_person
from robot_controller.robots.furhat.remote.link import RemoteLink, ends_within
from robot_controller.robots.furhat.utterance import Utterance
from robot_controller.text.words import SECONDS_A_WORD

_END_SILENCE = 0.8
"""The skill engine's default. This API cannot set it."""
_SYNTHESIS = 0.4
_USERS_INTERVAL = 0.3
_JPEG_START = b"\xff\xd8\xff"
_FEED_SAMPLE_RATE = 16000
_SAME_PLACE = 0.4
"""In metres, between the API's and the feed's account of one person."""
_FRESH_ANNOTATION = 1.0


class RemoteConnection(Connection):
    """This API reports nothing of speech but its end, so the rest is estimated."""

    api = "remote"

    def __init__(
        self, link: RemoteLink, address: str, settings: RobotSettings, gestures: set[str]
    ) -> None:
        self.link = link
        self.abilities = Abilities(gestures=frozenset(gestures), queues=True, reports_voice=False)
        self._address, self._settings = address, settings
        self._says: dict[Utterance, asyncio.Task[None]] = {}
        """The blocking requests of the utterances that are not over, oldest first."""
        self._last_say: asyncio.Task[None] | None = None
        self._said_at = self._silent_at = 0.0
        self._listen: asyncio.Task[None] | None = None
        self._frame, self._annotation, self._annotated_at = b"", b"", -math.inf

    async def is_virtual(self) -> bool:
        """This API does not tell. But the SDK runs on this machine, and has no camera feed."""
        address = self._address.strip("[]")
        if not ipaddress.ip_address(address).is_loopback:
            return False
        try:
            async with asyncio.timeout(self.link.patience.answer):
                _, writer = await asyncio.open_connection(address, self._settings.feed_port)
        except ConnectionRefusedError:
            await self.link.tell("get")  # raises if it is the whole robot that is gone
            return True
        except OSError:
            return False
        writer.close()
        return False

    async def watch(self) -> NoReturn:
        while True:
            with contextlib.suppress(Refused):
                users = [user.to_dict() for user in await self.link.call("users_get") or () if user]
                people = (read_person(user, self._box_of(user)) for user in users)
                self.emit(PeopleSeen(tuple(filter(None, people))))
            await asyncio.sleep(_USERS_INTERVAL)

    def _box_of(self, user: dict[str, Any]) -> Box | None:
        """The feed numbers people in its own way, so they are matched by where they stand."""
        place = numbers(user.get("location"), "x", "z")
        if not place or now() - self._annotated_at > _FRESH_ANNOTATION:
            return None
        try:
            faces = {
                math.dist(place, numbers(face["pos"], "x", "z")): face["bbox"]
                for face in json.loads(self._annotation)["users"]
            }
        except (ValueError, KeyError, TypeError, RecursionError):
            return None
        nearest = min(faces, default=math.inf)
        return read_box(faces[nearest], self._frame) if nearest <= _SAME_PLACE else None

    async def stream_camera(self, deliver: Callable[[bytes], None]) -> NoReturn:
        def receive(part: bytes) -> None:
            if part.startswith(_JPEG_START):
                self._frame = part
                deliver(part)
            else:
                self._annotation, self._annotated_at = part, now()

        await self._read_feed(self._settings.feed_port, receive, backlog=8)

    async def stream_sound(
        self, sample_rate: int, deliver: Callable[[Sound, int], None]
    ) -> NoReturn:
        def receive(stereo: bytes) -> None:
            left, right = np.frombuffer(stereo, "<i2", len(stereo) // 4 * 2).reshape(-1, 2).T
            deliver(Sound(left.tobytes(), right.tobytes()), _FEED_SAMPLE_RATE)

        await self._read_feed(self._settings.audio_port, receive, backlog=1000)

    async def _read_feed(self, port: int, take: Callable[[bytes], None], backlog: int) -> NoReturn:
        """Pass on each message, or each part of one, as it arrives.

        Reading at once keeps frames fresh; CONFLATE would too, but it breaks on multipart messages.
        ZeroMQ cannot notice a half-open connection, so after a silence a new one is made.
        """
        context = zmq.asyncio.Context()
        try:
            while True:
                with context.socket(zmq.SUB) as socket, contextlib.suppress(TimeoutError):
                    socket.linger, socket.rcvhwm, socket.maxmsgsize = 0, backlog, MAX_MESSAGE_BYTES
                    socket.ipv6 = ":" in self._address
                    socket.subscribe(b"")
                    socket.connect(f"tcp://{self._address}:{port}")
                    while True:
                        async with asyncio.timeout(self.link.patience.answer):
                            parts = await socket.recv_multipart()
                        for part in parts:
                            take(part)
                        await asyncio.sleep(0)  # a waiting message is returned without a pause
        finally:
            context.destroy(linger=0)

    async def listen(self, setup: Setup) -> None:
        # Some robots speak on after `say/stop`, and would hear themselves.
        await ends_within(self._last_say, self._silent_at - now())
        await self.link.tell("listen_stop_post")  # a leftover listen makes the robot deaf
        # It outlives this call, since a listen that is being stopped may still bring words.
        self._listen = self.link.start(self._hear(setup.language))
        await asyncio.shield(self._listen)

    async def _hear(self, language: str) -> None:
        began = now()
        success, message = await self.link.status("listen_get", LONGEST_LISTEN, language=language)
        text = without_status_words(message)
        if message == "FAILED" or (text and not success):
            raise Refused("The robot could not listen.")
        if text or message != "INTERRUPTED":
            silence = _END_SILENCE if text else 0
            self.emit(Transcript(text, silence=silence, listening_since=began))

    async def stop_listening(self) -> None:
        await self.link.stop(self._listen, "listen_stop_post")

    async def send_text(self, utterance: Utterance, *, queued: bool) -> None:
        if self._listen is not None and not self._listen.done():
            await self.link.tell("listen_stop_post")
        if queued:
            # Each request has its own socket, so one sent too soon could overtake the one before.
            await ends_within(self._last_say, self._said_at + _SYNTHESIS - now())
        if utterance.over.is_set():
            return
        self._says = {each: say for each, say in self._says.items() if not each.over.is_set()}
        patience, self._said_at = self.link.patience, now()
        begins = max(self._silent_at, now()) if queued else now()
        self._silent_at = begins + _SYNTHESIS + SECONDS_A_WORD * len(utterance.words)
        longest = sum(patience.synthesis + each.longest for each in (*self._says, utterance))
        fields = {"text": utterance.text, "blocking": True, "abort": not queued}
        say = self.link.order("say_post", longest + patience.answer, **fields)
        self._last_say = self._says[utterance] = self.link.start(say)
        utterance.sent = True

    async def follow(self, utterance: Utterance) -> None:
        async def estimate_words() -> NoReturn:
            await asyncio.sleep(_SYNTHESIS)
            while True:
                utterance.reach(utterance.progress + 1)
                await asyncio.sleep(SECONDS_A_WORD)

        async def ended() -> None:
            """The end of a later one will do, should a robot answer only its newest request."""
            say = self._says[utterance]
            while not await ends_within(say, SECONDS_A_WORD):
                if (last := self._last_say) and last.done() and not last.exception():
                    return
            say.result()

        utterance.begin()
        try:
            await race(ended(), estimate_words())
        except BaseException:
            # The word that it has come to is only a guess, and is not claimed.
            utterance.progress = max(utterance.progress - 1, 0)
            raise
        utterance.reach(len(utterance.words))

    async def hush(self, utterance: Utterance | None = None) -> None:
        for each in self._says:
            each.over.set()
        await self.link.stop(self._last_say, "say_stop_post")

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
        steps = self.hush(), self.stop_listening(), self.light("#000000")
        await asyncio.gather(*steps, return_exceptions=True)
