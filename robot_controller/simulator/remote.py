"""The Remote API over the simulated robot."""

import asyncio

from aiohttp import web

from robot_controller.concurrency import Channel
from robot_controller.simulator.core import GESTURES, Core
from robot_controller.simulator.ears import Listen, Report
from robot_controller.simulator.mouth import Progress, Speech
from robot_controller.simulator.network import Endpoint, hang
from robot_controller.simulator.profile import Quirk


def _status(success: bool = True, message: str = "", code: int = 200) -> web.Response:
    return web.json_response({"success": success, "message": message}, status=code)


def _bad_parameters() -> web.Response:
    return _status(False, "Wrong parameters", 400)


def _flag(request: web.Request, name: str) -> bool:
    return request.query.get(name, "").lower() == "true"


class RemoteApi(Endpoint):
    def __init__(self, core: Core, host: str, port: int) -> None:
        super().__init__("Remote API", host, port)
        self._core, self._quirks = core, core.quirks
        self._listen_stops = 0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/furhat", self._hello),
            web.post("/furhat/say", self._say),
            web.post("/furhat/say/stop", self._stop_saying),
            web.get("/furhat/listen", self._listen),
            web.post("/furhat/listen/stop", self._stop_listening),
            web.post("/furhat/attend", self._attend),
            web.get("/furhat/users", self._users),
            web.post("/furhat/gesture", self._gesture),
            web.get("/furhat/gestures", self._gestures),
            web.post("/furhat/led", self._led),
            web.post("/furhat/voice", self._voice),
            web.get("/furhat/voices", self._voices),
            web.post("/furhat/face", self._face),
            web.post("/furhat/visibility", self._visibility),
        ]

    async def _hello(self, request: web.Request) -> web.Response:
        return web.Response(text="hello world")

    async def _say(self, request: web.Request) -> web.Response:
        if "text" not in request.query:
            return _bad_parameters()
        outcomes: Channel[Progress] = Channel(1)

        def report(speech: Speech, progress: Progress) -> None:
            if progress not in ("started", "word"):
                outcomes.put(progress)

        self._core.mouth.say(Speech(request.query["text"], report), abort=_flag(request, "abort"))
        if not _flag(request, "blocking"):
            return _status()
        outcome = await anext(outcomes)
        if outcome in ("aborted", "discarded") and Quirk.ABORTED_SAY_HANGS in self._quirks:
            await hang()
        return _status(outcome != "failed")

    async def _stop_saying(self, request: web.Request) -> web.Response:
        if Quirk.STOP_IGNORED not in self._quirks:
            self._core.mouth.stop()
        return _status()

    async def _listen(self, request: web.Request) -> web.Response:
        core, results = self._core, Channel[tuple[Report, str]](2)
        stops = self._listen_stops
        while core.mouth.busy and Quirk.LISTEN_WAITS_FOR_SAY in self._quirks:
            await asyncio.sleep(0.01)
            if self._listen_stops != stops:
                return self._no_speech("INTERRUPTED")
        taken = core.ears.listen is not None and Quirk.SECOND_LISTEN_FAILS in self._quirks
        if taken or Quirk.DEAF in self._quirks:
            return self._no_speech("FAILED")

        def report(kind: Report, text: str) -> None:
            if kind in ("final", "closed"):
                results.put((kind, text))

        core.ears.close("stopped")
        core.languages = [request.query.get("language", "en-US")]
        listen = Listen(
            report,
            end_silence=core.timing.remote_end_silence,
            no_speech=8 if Quirk.LONG_LISTEN in self._quirks else core.timing.remote_no_speech,
            closes_for_robot=Quirk.SAY_INTERRUPTS_LISTEN in self._quirks,
        )
        core.ears.open(listen)
        try:
            result = await anext(results)
        finally:
            if core.ears.listen is listen:
                core.ears.abandon()
        match result:
            case "final", text:
                return _status(True, text) if text else self._no_speech("NOMATCH")
            case _, "silence_timeout":
                return self._no_speech("" if Quirk.SILENCE_IS_EMPTY in self._quirks else "SILENCE")
            case _:
                return self._no_speech("INTERRUPTED")

    def _no_speech(self, word: str) -> web.Response:
        return _status(Quirk.SILENCE_IS_FAILURE not in self._quirks, word)

    async def _stop_listening(self, request: web.Request) -> web.Response:
        self._listen_stops += 1
        self._core.ears.close("stopped")
        return _status()

    async def _attend(self, request: web.Request) -> web.Response:
        query = request.query
        if "user" in query or "userid" in query:
            self._core.set("gaze", query.get("userid") or query.get("user", "").lower())
            return _status()
        try:
            x, y, z = map(float, query.get("location", "").split(","))
        except ValueError:
            return _bad_parameters()
        self._core.look_at(x, y, z)
        return _status()

    async def _users(self, request: web.Request) -> web.Response:
        return web.json_response(
            [
                {"id": user.id, "location": user.location, "rotation": user.rotation}
                for user in self._core.room.tracked()[:2]
            ]
        )

    async def _gesture(self, request: web.Request) -> web.Response:
        if not self._core.gesture(request.query.get("name", "")):
            return _bad_parameters()
        if _flag(request, "blocking"):
            await asyncio.sleep(self._core.timing.scaled(self._core.timing.gesture))
        return _status()

    async def _gestures(self, request: web.Request) -> web.Response:
        duration = self._core.timing.gesture
        return web.json_response([{"name": name, "duration": duration} for name in GESTURES])

    async def _led(self, request: web.Request) -> web.Response:
        levels = [request.query.get(name, "0") for name in ("red", "green", "blue")]
        if not all(level.isdecimal() for level in levels):
            return _bad_parameters()
        self._core.set("led", "#" + "".join(f"{min(int(level), 255):02X}" for level in levels))
        return _status()

    async def _voice(self, request: web.Request) -> web.Response:
        for voice in self._core.voices():
            if voice.name == request.query.get("name"):
                self._core.set_voice(voice)
                return _status()
        return _status(False, "Unknown voice")

    async def _voices(self, request: web.Request) -> web.Response:
        voices = self._core.voices()
        return web.json_response([{"name": v.name, "language": v.language} for v in voices])

    async def _face(self, request: web.Request) -> web.Response:
        mask = request.query.get("mask") or request.query.get("model")
        character = request.query.get("character") or request.query.get("texture")
        return _status(self._core.set_face(f"{mask} - {character}"))

    async def _visibility(self, request: web.Request) -> web.Response:
        return _status()
