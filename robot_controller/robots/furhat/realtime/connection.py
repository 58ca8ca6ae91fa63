"""A connection through the Realtime API."""

import asyncio
import base64
import contextlib
import re
from collections.abc import Callable
from typing import NoReturn

from robot_controller.audio.clip import Clip
from robot_controller.concurrency import wait_at_most
from robot_controller.robots.base import (
    Abilities,
    PeopleSeen,
    Person,
    Setup,
    Sound,
    Transcript,
    VoiceHeard,
)
from robot_controller.robots.furhat.connection import (
    Connection,
    Faces,
    Refused,
    Target,
    Voice,
    without_status_words,
)
from robot_controller.robots.furhat.people import read_box, read_person
from robot_controller.robots.furhat.realtime.link import Json, RealtimeLink, new_request_id
from robot_controller.robots.furhat.realtime.playback import Playback
from robot_controller.robots.furhat.realtime.speech import TextSpeech
from robot_controller.robots.furhat.realtime.streams import ChannelPairing, read_stream
from robot_controller.robots.furhat.realtime.stretches import Stretches
from robot_controller.robots.furhat.utterance import Utterance

# This API cannot list them.
_GESTURES = """BigSmile Blink BrowFrown BrowRaise CloseEyes ExpressAnger ExpressDisgust ExpressFear
ExpressSad GazeAway Nod Oh OpenEyes Roll Shake Smile Surprise Thoughtful Wink"""
_VOICE_ID = re.compile(r"(.+) \(([\w-]+)\)(?: - .*)?")
_ABORT_REPORT_WAIT = 0.1


class RealtimeConnection(Connection):
    """It turns calls into requests, and the robot's messages into events."""

    api = "realtime"
    abilities = Abilities(
        interruptible=True, gestures=frozenset(_GESTURES.split()), queues=True, plays_sound=True
    )
    plays_sound = listens_for_ever = True

    def __init__(self, link: RealtimeLink) -> None:
        self.link = link
        self._stretches = Stretches()
        self._end_silence = 0.0
        self._listen_id = ""
        self._listen_opened = False
        self._listen_ended = asyncio.Event()
        self._listen_refused = False
        self._reports_listening = False
        """Whether this robot has been seen to send `listen.start`. Until then, none is awaited."""
        self._speech = TextSpeech(link)
        self._playback: Playback | None = None
        self._has_played = False
        self._frame = b""

    @property
    def reports_sound(self) -> bool:
        return self._speech.reports_start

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
        def take(message: Json) -> None:
            self._frame = base64.b64decode(message["image"])
            deliver(self._frame)

        await read_stream(self.link, "camera", take)

    async def stop_camera(self) -> None:
        await self.link.send("camera.stop")

    async def stream_sound(
        self, sample_rate: int, deliver: Callable[[Sound, int], None]
    ) -> NoReturn:
        pairing = ChannelPairing(sample_rate)

        def take(message: Json) -> None:
            if sound := pairing.add(message):
                deliver(sound, sample_rate)

        await read_stream(
            self.link, "audio", take, sample_rate=sample_rate, microphone=True, speaker=True
        )

    async def stop_sound(self) -> None:
        await self.link.send("audio.stop")

    async def listen(self, setup: Setup) -> None:
        self._listen_id, self._end_silence = new_request_id(), setup.end_silence
        self._listen_opened = self._listen_refused = False
        self._listen_ended.clear()
        languages = list(dict.fromkeys((setup.language, *setup.other_languages)))
        await self.link.send("listen.config", languages=languages, phrases=setup.phrases)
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
        await wait_at_most(self._listen_ended, self.link.patience.answer)
        if self._listen_opened or not self._reports_listening:
            await self._listen_ended.wait()
        if self._listen_refused or not self._listen_ended.is_set():
            raise Refused("The robot would not listen.")

    async def stop_listening(self) -> None:
        await self.link.send("listen.stop")

    async def send_text(self, utterance: Utterance, *, queued: bool) -> None:
        self._playback = None
        await self._speech.send(utterance, queued=queued)

    async def follow(self, utterance: Utterance) -> None:
        await self._speech.follow(utterance)

    async def play(self, utterance: Utterance, clip: Clip) -> None:
        self._playback = playback = Playback(self.link, utterance, clip)
        try:
            await playback.run()
        except Refused:
            self.plays_sound = self._has_played
            await self.hush(utterance)
            raise
        self._playback, self._has_played = None, True

    async def hush(self, utterance: Utterance) -> None:
        if self._playback is not None:
            await self._playback.stop(_ABORT_REPORT_WAIT)
            self._playback = None
            return
        await self.link.send("speak.stop")
        if utterance.started:
            # Its report of the spoken text is exact. Failing that, the counted words stand.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_ABORT_REPORT_WAIT):
                    await self._speech.follow(utterance)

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
            self.emit(PeopleSeen(tuple(filter(None, map(self._person, _list(message, "users"))))))
            return
        self._reports_listening |= name == "listen.start"
        if name.startswith("speak."):
            self._stretches.robot_spoke()
        (self._playback or self._speech).receive(name, message)
        self._follow_listening(name, message)

    def _person(self, user: object) -> Person | None:
        pixels = user.get("camera") if isinstance(user, dict) else None
        return read_person(user, read_box(pixels, self._frame))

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
                self._listen_ended.set()
            case "error" if ours or (not opened and _is_about_hearing(message)):
                self._listen_refused = True
                self._listen_ended.set()


def _text(message: Json, key: str) -> str:
    return value if isinstance(value := message.get(key), str) else ""


def _list(message: Json, key: str) -> list[object]:
    return value if isinstance(value := message.get(key), list) else []


def _is_about_hearing(error: Json) -> bool:
    return re.search("listen|recogni|microphone", _text(error, "message").lower()) is not None


def _voice(entry: object) -> Voice | None:
    """Robots list their voices as ids or as objects. An id is `Name (en-US) - Provider`."""
    match entry:
        case str(id) | {"voice_id": str(id)} | {"id": str(id)}:
            parts = _VOICE_ID.fullmatch(id)
            name, language = parts.groups() if parts else (id, "")
            given = entry if isinstance(entry, dict) else {}
            return Voice(id, str(given.get("name") or name), str(given.get("language") or language))
    return None
