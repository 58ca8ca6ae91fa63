"""A connection through the Realtime API."""

import asyncio
import base64
import contextlib
import math
import re
from collections.abc import Callable
from typing import NoReturn

from robot_controller.concurrency import Channel
from robot_controller.robots.base import (
    Abilities,
    PeopleSeen,
    Person,
    Setup,
    SoundStarted,
    Transcript,
    VoiceHeard,
)
from robot_controller.robots.connection import (
    Connection,
    Faces,
    Refused,
    Target,
    Voice,
    without_status_words,
)
from robot_controller.robots.realtime_link import Json, RealtimeLink, new_request_id
from robot_controller.robots.stretches import Stretches
from robot_controller.robots.utterance import Utterance
from robot_controller.robots.waiting import next_within

# This API cannot list them.
_GESTURES = """BigSmile Blink BrowFrown BrowRaise CloseEyes ExpressAnger ExpressDisgust ExpressFear
ExpressSad GazeAway Nod Oh OpenEyes Roll Shake Smile Surprise Thoughtful Wink"""
_VOICE_ID = re.compile(r"(.+) \(([\w-]+)\)(?: - .*)?")
_OPENINGS = ("listen.start", "speak.start")
_ABORT_REPORT_WAIT = 0.1


class RealtimeConnection(Connection):
    api = "realtime"
    abilities = Abilities(interruptible=True, gestures=frozenset(_GESTURES.split()))

    def __init__(self, link: RealtimeLink) -> None:
        self.link = link
        self._stretches = Stretches()
        self._end_silence = 0.0
        self._listen_id = ""
        self._listen_opened = False
        self._listen_endings: Channel[Json] = Channel(1)
        self._reports: set[str] = set()
        """Those of `_OPENINGS` that this robot has sent. Until then, neither is waited for."""
        self._speech_id = ""
        self._utterance = Utterance("")
        self._speech_endings: Channel[Json] = Channel(1)

    @property
    def reports_sound(self) -> bool:
        return "speak.start" in self._reports

    async def is_virtual(self) -> bool:
        # The vendor's client lacks this request. A robot that does not know it counts as real.
        with contextlib.suppress(Refused):
            return (await self.link.ask("system.status", "system.status")).get("virtual") is True
        return False

    async def watch(self) -> NoReturn:
        await self.link.send("users.once")
        await self.link.send("users.start")
        await self.link.watch()

    async def stream_camera(self, deliver: Callable[[bytes], None]) -> NoReturn:
        delivered = False

        def receive(message: Json) -> None:
            nonlocal delivered
            if message["type"] == "response.camera.data":
                with contextlib.suppress(KeyError, TypeError, ValueError):
                    deliver(base64.b64decode(message["image"]))
                    delivered = True

        with self.link.receiving(receive):
            while True:
                if not delivered:
                    await self.link.send("camera.start")
                delivered = False
                await asyncio.sleep(self.link.patience.answer)

    async def stop_camera(self) -> None:
        await self.link.send("camera.stop")

    async def listen(self, setup: Setup) -> None:
        self._listen_id, self._end_silence = new_request_id(), setup.end_silence
        self._listen_opened = False
        self._listen_endings.drain()
        await self.link.send("listen.config", languages=[setup.language])
        await self.link.send(
            "listen.start",
            request_id=self._listen_id,
            partial=True,
            concat=False,
            stop_no_speech=False,
            stop_user_end=False,
            stop_robot_start=not setup.interruptions,
            resume_robot_end=False,
            end_speech_timeout=setup.end_silence,
        )
        ending = await next_within(self._listen_endings, self.link.patience.answer)
        if ending is None and (self._listen_opened or "listen.start" not in self._reports):
            ending = await anext(self._listen_endings)
        if ending is None or ending["type"] == "error":
            raise Refused("The robot would not listen.")

    async def stop_listening(self) -> None:
        await self.link.send("listen.stop")

    async def say(self, utterance: Utterance) -> None:
        self._speech_id, self._utterance = new_request_id(), utterance
        self._speech_endings.drain()
        await self.link.send(
            "speak.text",
            request_id=self._speech_id,
            text=utterance.text,
            abort=True,
            monitor_words=True,
        )
        ending = await anext(self._speech_endings)
        if ending["type"] == "error" or ending.get("failed"):
            raise Refused("The robot could not speak.")

    async def hush(self, utterance: Utterance) -> None:
        await self.link.send("speak.stop")
        if utterance.started:
            # Its report of the spoken text is exact. Failing that, the counted words stand.
            await next_within(self._speech_endings, _ABORT_REPORT_WAIT)

    async def look(self, target: Target) -> None:
        if isinstance(target, tuple):
            await self.link.send("attend.location", **dict(zip("xyz", target, strict=True)))
        else:
            await self.link.send("attend.user", user_id=target or "closest")

    async def gesture(self, name: str) -> None:
        await self.link.send("gesture.start", name=name)

    async def light(self, colour: str) -> None:
        await self.link.send("led.set", color=colour)

    async def voices(self) -> tuple[str | None, list[Voice]]:
        status = await self.link.ask("voice.status", "voice.status", voice_id=True, voice_list=True)
        voices = map(_voice, _list(status, "voice_list"))
        return _text(status, "voice_id") or None, [voice for voice in voices if voice is not None]

    async def set_voice(self, voice: Voice) -> None:
        await self.link.ask("voice.config", "voice.status", voice_id=voice.id, input_language=False)

    async def request_voice(self, setup: Setup) -> None:
        wish = {"language": setup.language}
        if setup.voice:
            wish = {"voice_id" if _VOICE_ID.fullmatch(setup.voice) else "name": setup.voice}
        await self.link.ask("voice.config", "voice.status", input_language=False, **wish)

    async def faces(self) -> Faces:
        status = await self.link.ask("face.status", "face.status", face_id=True, face_list=True)
        faces = tuple(face for face in _list(status, "face_list") if isinstance(face, str))
        return Faces(_text(status, "face_id") or None, faces)

    async def set_face(self, face: str) -> None:
        await self.link.send("face.config", face_id=face)

    async def rest(self) -> None:
        await self.link.send("speak.stop")
        await self.stop_listening()
        await self.light("#000000")

    def receive(self, message: Json) -> None:
        name = message["type"].removeprefix("response.")
        if name == "users.data":
            people = [person for person in map(_person, _list(message, "users")) if person]
            self.emit(PeopleSeen(tuple(sorted(people, key=lambda person: person.distance))))
            return
        if name in _OPENINGS:
            self._reports.add(name)
        if self._shows_sound(name, message):
            self._sound_started()
        self._follow_listening(name, message)
        self._follow_speech(name, message)

    def _follow_listening(self, name: str, message: Json) -> None:
        request_id, opened = message.get("request_id"), self._listen_opened
        ours = request_id == self._listen_id
        match name:
            case "listen.start" if ours or request_id is None:
                self._listen_opened = True
                self._stretches.forget()
            case "hear.start":
                self.emit(VoiceHeard())
            case "hear.partial" | "hear.end":
                final = name == "hear.end"
                text = without_status_words(_text(message, "text"))
                text = self._stretches.newest(text, final=final)
                if text or final:
                    self.emit(Transcript(text, final, self._end_silence if final else 0.0))
            # Until this listen has opened, an ending without its id is that of the one before.
            case "listen.end" if ours or opened:
                self._listen_endings.put(message)
            case "error" if ours or (not opened and _is_about_hearing(message)):
                self._listen_endings.put(message)

    def _shows_sound(self, name: str, message: Json) -> bool:
        """Whether the utterance is audible. A robot that does not say so shows it in other ways."""
        ours = message.get("request_id") in (self._speech_id, None)
        if name == "speak.start" or "speak.start" in self._reports:
            return ours and name == "speak.start"
        if name == "listen.end":
            return message.get("cause") == "robot_speak"
        went_wrong = message.get("failed") or message.get("aborted")
        return ours and name in ("speak.word", "speak.end") and not went_wrong

    def _sound_started(self) -> None:
        utterance = self._utterance
        is_done = utterance.started or utterance.hushed.is_set() or utterance.over.is_set()
        if utterance.words and not is_done:
            utterance.started = True
            self._stretches.robot_spoke()
            self.emit(SoundStarted())

    def _follow_speech(self, name: str, message: Json) -> None:
        utterance, request_id = self._utterance, message.get("request_id")
        if utterance.over.is_set() or request_id not in (self._speech_id, None):
            return
        match name:
            case "speak.word":
                utterance.progress = min(utterance.progress + 1, len(utterance.words))
            case "speak.end" | "error" if request_id is not None:
                if name == "error" or message.get("failed"):
                    utterance.progress = 0
                elif not message.get("aborted"):
                    utterance.progress = len(utterance.words)
                elif isinstance(text := message.get("text"), str):
                    utterance.progress = len(text.split())
                self._speech_endings.put(message)


def _text(message: Json, key: str) -> str:
    return value if isinstance(value := message.get(key), str) else ""


def _list(message: Json, key: str) -> list[object]:
    return value if isinstance(value := message.get(key), list) else []


def _is_about_hearing(error: Json) -> bool:
    return re.search("listen|recogni|microphone", _text(error, "message").lower()) is not None


def _person(user: object) -> Person | None:
    match user:
        case {"id": str(id), "distance": int(distance) | float(distance), **rest}:
            return Person(id, distance, rest.get("speaking") is True)
        case {"id": str(id), "location": {"x": int(x) | float(x), "z": int(z) | float(z)}}:
            return Person(id, math.hypot(x, z))
    return None


def _voice(entry: object) -> Voice | None:
    """Robots list their voices as ids or as objects. An id is `Name (en-US) - Provider`."""
    match entry:
        case str(id) | {"voice_id": str(id)} | {"id": str(id)}:
            parts = _VOICE_ID.fullmatch(id)
            name, language = parts.groups() if parts else (id, "")
            given = entry if isinstance(entry, dict) else {}
            return Voice(id, str(given.get("name") or name), str(given.get("language") or language))
    return None
