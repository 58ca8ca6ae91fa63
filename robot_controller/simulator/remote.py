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


def _flag(request: web.BaseRequest, name: str) -> bool:
    return request.query.get(name, "").lower() == "true"


class RemoteApi(Endpoint):
    """It answers each request under `/furhat`. A bad parameter gets HTTP 400."""

    def __init__(self, core: Core, host: str, port: int) -> None:
        super().__init__("Remote API", host, port)
        self._core, self._quirks = core, core.quirks
        self._listen_stops = 0

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._handle(request)
        except (KeyError, ValueError):
            return _status(False, "Wrong parameters", 400)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        core, query = self._core, request.query
        match request.method, request.path:
            case "GET", "/furhat":
                return web.Response(text="hello world")
            case "POST", "/furhat/say":
                return await self._say(request)
            case "POST", "/furhat/say/stop":
                if Quirk.STOP_IGNORED not in self._quirks:
                    core.mouth.stop()
            case "GET", "/furhat/listen":
                return await self._listen(request)
            case "POST", "/furhat/listen/stop":
                self._listen_stops += 1
                core.ears.close("stopped")
            case "POST", "/furhat/attend" if "location" in query:
                x, y, z = map(float, query["location"].split(","))
                core.look_at(x, y, z)
            case "POST", "/furhat/attend":
                core.set("gaze", query.get("userid") or query["user"].lower())
            case "GET", "/furhat/users":
                return web.json_response([user.pose for user in core.room.tracked()[:2]])
            case "POST", "/furhat/gesture":
                if not core.gesture(query["name"]):
                    raise ValueError
                if _flag(request, "blocking"):
                    await asyncio.sleep(core.timing.scaled(core.timing.gesture))
            case "GET", "/furhat/gestures":
                duration = core.timing.gesture
                return web.json_response([{"name": n, "duration": duration} for n in GESTURES])
            case "POST", "/furhat/led":
                levels = (min(int(query.get(name, 0)), 255) for name in ("red", "green", "blue"))
                core.set("led", f"#{bytes(levels).hex().upper()}")
            case "POST", "/furhat/voice":
                if not core.choose_voice(query.get("name", "")):
                    return _status(False, "Unknown voice")
            case "GET", "/furhat/voices":
                voices = core.voices()
                return web.json_response([{"name": v.name, "language": v.language} for v in voices])
            case "POST", "/furhat/face":
                mask = query.get("mask") or query.get("model")
                character = query.get("character") or query.get("texture")
                return _status(core.set_face(f"{mask} - {character}"))
            case other if other != ("POST", "/furhat/visibility"):
                raise web.HTTPNotFound
        return _status()

    async def _say(self, request: web.BaseRequest) -> web.Response:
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

    async def _listen(self, request: web.BaseRequest) -> web.Response:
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
