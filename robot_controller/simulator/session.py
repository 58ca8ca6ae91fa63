"""What the simulated robot does with one Realtime API client's requests."""

import asyncio
import base64
import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from robot_controller.concurrency import Channel, Tasks, now
from robot_controller.simulator.actions import STREAMED
from robot_controller.simulator.core import FACES, Core
from robot_controller.simulator.ears import Listen, Report
from robot_controller.simulator.mouth import Progress, Speech, Stream
from robot_controller.simulator.profile import Quirk
from robot_controller.simulator.schedule import Schedule, every
from robot_controller.simulator.sound import record

Json = dict[str, Any]

_LISTEN_DEFAULTS: Json = {
    "partial": False,
    "concat": True,
    "stop_no_speech": True,
    "stop_robot_start": True,
    "stop_user_end": True,
    "resume_robot_end": False,
    "no_speech_timeout": 8.0,
    "end_speech_timeout": 1.0,
}
_OTHER_DEFAULTS: Json = {
    key: not value if isinstance(value, bool) else value * 2
    for key, value in _LISTEN_DEFAULTS.items()
}
_WITHOUT_EFFECT = {"face.params", "face.reset", "face.headpose", "system.config"}


class Session:
    """One client. Its listen and its speech outlive it, as on a real robot."""

    def __init__(self, core: Core, key: str | None) -> None:
        self.outbox: Channel[Json] = Channel(1000)
        self.quirks, self.tasks = core.quirks, Tasks()
        self._core, self._key = core, key
        self._access = key is None
        self._streams: set[str] = set()
        self._users_sent: list[Json] | None = None
        self._later = Schedule()
        self._listening: Listen | None = None
        self._playing: Stream | None = None
        self._recording: asyncio.Task[None] | None = None

    def leave(self) -> None:
        self.tasks.cancel_all()
        if self._core.ears.listen is self._listening:
            self._core.ears.abandon()
        if self._playing is not None:
            self._core.mouth.feed(self._playing, b"", last=True)

    async def send_sights(self) -> None:
        async for _ in every(self._core.timing.frame_interval):
            if "camera" in self._streams:
                self._send_frame({})
            if "users" in self._streams:
                unchanged = self._users() == self._users_sent
                if not (unchanged and Quirk.USERS_ON_CHANGE in self.quirks):
                    self._send_users({})

    def receive(self, text: str) -> None:
        request: Json = {}
        try:
            request = dict(json.loads(text))
            name = request["type"].removeprefix("request.")
            if self._access or name == "auth":
                self._handle(name, request)
            else:
                self._refuse(request, "Access denied")
        except (ValueError, KeyError, TypeError, AttributeError):
            self._refuse(request, "Malformed request")

    def _handle(self, name: str, request: Json) -> None:
        core, reply = self._core, partial(self._reply, request)
        match name:
            case "auth":
                self._access = self._access or request.get("key") == self._key
                if self._access or Quirk.IGNORES_BAD_KEY not in self.quirks:
                    reply("auth", access=self._access, scope="local_network")
            case "system.status" if Quirk.NO_SYSTEM_STATUS not in self.quirks:
                reply("system.status", volume=70, virtual=core.virtual)
            case "speak.text":
                speech = Speech(str(request["text"]), partial(self._report_speech, request))
                core.mouth.say(speech, abort=request.get("abort", False))
            case "speak.audio.start" if Quirk.NO_STREAMS not in self.quirks:
                report = partial(self._report_stream, request)
                self._playing = Stream(STREAMED, report, sample_rate=_rate_of(request))
                core.mouth.say(self._playing, abort=False)
            case "speak.audio.data" | "speak.audio.end" if self._playing is not None:
                pcm = base64.b64decode(request.get("audio", ""))
                core.mouth.feed(self._playing, pcm, last=name.endswith("end"))
            case "audio.start" | "audio.stop":
                if self._recording is not None:
                    self._recording.cancel()
                if name == "audio.start":
                    self._recording = self.tasks.start(self._send_sound(request, _rate_of(request)))
            case "speak.stop":
                core.mouth.stop()
            case "listen.config":
                core.languages = [*map(str, request["languages"])] or core.languages
                core.phrases = list(request.get("phrases") or ())
            case "listen.start":
                self._listen(request)
            case "listen.stop":
                core.ears.close("stopped")
            case "attend.user":
                core.set("gaze", str(request.get("user_id", "closest")))
            case "attend.nobody":
                core.set("gaze", "nobody")
            case "attend.location":
                core.look_at(*(float(request[axis]) for axis in "xyz"))
            case "gesture.start":
                self._gesture(request)
            case "led.set":
                core.set("led", str(request["color"]).upper())
            case "voice.config":
                self._choose_voice(request)
            case "voice.status":
                self._send_voices(request)
            case "face.config":
                core.set_face(request.get("face_id", ""))
            case "face.status":
                reply("face.status", face_id=core.state["face"], face_list=FACES)
            case "camera.once" | "camera.start" if Quirk.CAMERA_ERROR in self.quirks:
                self._refuse(request, "No camera")
            case "camera.once":
                self._send_frame(request)
            case "users.once":
                self._send_users(request)
            case "camera.start" | "users.start":
                self._streams.add(name.removesuffix(".start"))
            case "camera.stop" | "users.stop":
                self._streams.discard(name.removesuffix(".stop"))
            case _ if name not in _WITHOUT_EFFECT:
                self._refuse(request, f"The simulator does not know {request['type']}")

    def _report_speech(self, request: Json, speech: Speech, progress: Progress) -> None:
        reply = partial(self._reply, request)
        match progress:
            case "started":
                reply("speak.start", text=speech.text, gen_time=round(speech.synthesis * 1000))
            case "word" if request.get("monitor_words"):
                reply("speak.word", word=speech.said[-1], index=len(speech.said) - 1)
            case "finished":
                reply("speak.end", text=speech.text)
            case "failed":
                reply("speak.end", text="", failed=True)
            case "discarded" if Quirk.SILENT_DISCARD in self.quirks:
                pass
            case "aborted" | "discarded":
                reply("speak.end", text=" ".join(speech.said), aborted=True)

    def _report_stream(self, request: Json, stream: Speech, progress: Progress) -> None:
        assert isinstance(stream, Stream)
        request = request if Quirk.ANNOUNCES_STREAMS in self.quirks else {}
        if progress == "played":
            counts = {"played": stream.played, "received": len(stream.pcm)}
            self._reply(request, "speak.audio.buffer", **counts)
        else:
            self._report_speech(request, stream, progress)

    def _listen(self, request: Json) -> None:
        if self._core.ears.listen is not None:
            return self._refuse(request, "Cannot start listening while already listening")
        if Quirk.DEAF in self.quirks:
            return self._refuse(request, "Cannot start listening without a recogniser")
        defaults = _OTHER_DEFAULTS if Quirk.OTHER_DEFAULTS in self.quirks else _LISTEN_DEFAULTS
        asked = defaults | request
        self._listening = Listen(
            partial(self._report_hearing, asked),
            end_silence=float(asked["end_speech_timeout"]),
            no_speech=float(asked["no_speech_timeout"]) if asked["stop_no_speech"] else None,
            closes_after_speech=asked["stop_user_end"],
            closes_for_robot=asked["stop_robot_start"],
            resumes_after_robot=asked["resume_robot_end"],
            concat=asked["concat"] or Quirk.ALWAYS_CONCAT in self.quirks,
        )
        return self._core.ears.open(self._listening)

    def _report_hearing(self, request: Json, report: Report, text: str) -> None:
        reply = partial(self._reply, request)
        match report:
            case "opened":
                reply("listen.start")
            case "voice":
                reply("hear.start")
            case "partial" if request["partial"]:
                reply("hear.partial", text=text)
            case "final" if request["stop_user_end"] and Quirk.LATE_HEAR_END in self.quirks:
                self._after(self._core.timing.recognition, partial(reply, "hear.end", text=text))
            case "final":
                reply("hear.end", text=text)
            case "closed":
                reply("listen.end", cause=text)

    def _gesture(self, request: Json) -> None:
        if not self._core.gesture(request["name"]):
            self._refuse(request, "Unknown gesture")
        elif request.get("monitor"):
            self._reply(request, "gesture.start")
            self._after(self._core.timing.gesture, partial(self._reply, request, "gesture.end"))

    def _choose_voice(self, request: Json) -> None:
        """A request that matches no voice gets no answer."""
        for voice in self._core.voices():
            if request.get("voice_id", voice.id) == voice.id and all(
                request.get(key, "").lower() in getattr(voice, key).lower()
                for key in ("name", "language", "provider")
            ):
                if request.get("gender", voice.gender).lower() != voice.gender:
                    continue
                self._core.set_voice(voice)
                if request.get("input_language", True):
                    self._core.languages = [voice.language]
                self._reply(request, "voice.status", voice_id=voice.id)
                return

    def _send_voices(self, request: Json) -> None:
        voices = [
            voice.id
            if Quirk.PLAIN_VOICE_LIST in self.quirks
            else {"voice_id": voice.id} | vars(voice)
            for voice in self._core.voices()
        ]
        self._reply(request, "voice.status", voice_id=self._core.state["voice"], voice_list=voices)

    def _users(self) -> list[Json]:
        return [
            user.pose
            | {
                "attended": self._core.state["gaze"] in (user.id, "closest" if not rank else ""),
                "attending": 0.93 * math.exp(-((user.turned / 25) ** 2)),
                "distance": user.distance,
                "speaking": user.speaking,
            }
            | ({"camera": self._core.room.face_of(user)} if "camera" in self._streams else {})
            for rank, user in enumerate(self._core.room.tracked())
        ]

    def _send_users(self, request: Json) -> None:
        self._users_sent = self._users()
        self._reply(request, "users.data", users=self._users_sent)

    async def _send_sound(self, request: Json, rate: int) -> None:
        tracks = {"microphone": self._core.microphone, "speaker": self._core.mouth.loudspeaker}
        wanted = [name for name in tracks if request.get(name, name == "microphone")]
        async for chunks in record(rate, *(tracks[name] for name in wanted)):
            encoded = (base64.b64encode(chunk.tobytes()).decode() for chunk in chunks)
            self._reply({}, "audio.data", **dict(zip(wanted, encoded, strict=True)))

    def _send_frame(self, request: Json) -> None:
        if (jpeg := self._core.room.frame()) is not None:
            self._reply(request, "camera.data", image=base64.b64encode(jpeg).decode())

    def _after(self, seconds: float, call: Callable[[], None]) -> None:
        self._later.add(now() + self._core.timing.scaled(seconds), call)

    def _reply(self, request: Json, name: str, /, **fields: Any) -> None:
        self.outbox.put({"type": f"response.{name}"} | fields | _id_of(request))

    def _refuse(self, request: Json, message: str) -> None:
        echoed = _id_of(request) if Quirk.ERRORS_CARRY_ID in self.quirks else {}
        self.outbox.put({"type": "error", "message": message} | echoed)


def _rate_of(request: Json) -> int:
    if not 8000 <= (rate := request.get("sample_rate", 16000)) <= 96000:
        raise ValueError
    return int(rate)


def _id_of(request: Json) -> Json:
    return {"request_id": request["request_id"]} if "request_id" in request else {}
