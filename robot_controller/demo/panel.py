"""The simulated robot's place in the web console."""

import asyncio
import base64
import contextlib
from pathlib import Path

from aiohttp import web
from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from robot_controller.concurrency import wait_at_most
from robot_controller.control.web.commands import read_body
from robot_controller.control.web.server import WebServer, files_in
from robot_controller.control.web.sockets import Browsers, encode
from robot_controller.demo.camera import DemoCamera
from robot_controller.events import EventBus
from robot_controller.simulator.furhat import STREAMED, SimulatedFurhat, Visitor

STATIC = Path(__file__).with_name("static")
_MAX_FRAME_BYTES = 700_000
_FIRST_FRAME_WAIT = 2.0
RELOAD_SECONDS = 5.0
_SPEECH_RATE = 24000
_MAX_SPEECH_BYTES = 3_000_000
"""About 45 seconds."""
_ECHO_WAIT = 0.4


class _Speech(BaseModel):
    """What the real microphone picked up, and the words that the browser made of it."""

    text: str = Field(max_length=2000)
    pcm: Base64Bytes


class Panel:
    """Shows the robot's actions to the open pages, and takes their frames and speech."""

    def __init__(
        self,
        furhat: SimulatedFurhat,
        bus: EventBus,
        camera: DemoCamera,
        *,
        in_browser: bool,
        wants_sound: bool,
    ) -> None:
        """`in_browser`: the visitor comes and goes with the page. `wants_sound`: a model hears."""
        self._wants_sound = wants_sound
        self._furhat = furhat
        self._bus = bus
        self._camera = camera
        self._in_browser = in_browser
        self._browsers = Browsers(self._so_far)
        self._tabs: list[str] = []
        """The open pages. The first one speaks."""
        self._closed_a_tab = asyncio.Event()

    def add_to(self, server: WebServer) -> None:
        routes = [
            web.get("/demo/actions", self._actions),
            web.post("/demo/frame", self._frame),
            web.post("/demo/speech", self._speech),
            web.post("/demo/arrive", self._arrive),
            web.post("/demo/speak-here", self._speak_here),
            files_in(STATIC, "/demo/static"),
        ]
        server.extend(routes, (STATIC / "panel.html").read_text(encoding="utf-8"))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._pass_on_actions())
            if self._in_browser:
                group.create_task(self._leave_with_the_last_page())

    async def _leave_with_the_last_page(self) -> None:
        while True:
            await self._closed_a_tab.wait()
            self._closed_a_tab.clear()
            if not (await wait_at_most(self._closed_a_tab, RELOAD_SECONDS) or self._tabs):
                self._furhat.set_people()

    async def _pass_on_actions(self) -> None:
        with self._furhat.subscribe() as actions:
            async for action in actions:
                sound = {
                    "streamed": action.text == STREAMED,
                    "pcm": base64.b64encode(action.pcm).decode(),
                }
                self._browsers.tell(encode({"kind": action.kind, "text": action.text} | sound))

    def _so_far(self) -> list[bytes]:
        state = [{"kind": kind, "text": text} for kind, text in self._furhat.state.items()]
        hello = {
            "kind": "hello",
            "wants_webcam": self._camera.wants_webcam,
            "wants_sound": self._wants_sound,
        }
        return [*map(encode, state), self._speaker(), encode(hello)]

    def _speaker(self) -> bytes:
        return encode({"kind": "speaker", "tab": next(iter(self._tabs), None)})

    async def _speak_here(self, request: web.Request) -> web.Response:
        self._tabs.sort(key=lambda tab: tab != request.query.get("tab"))
        self._browsers.tell(self._speaker())
        return web.Response(status=204)

    async def _actions(self, request: web.Request) -> web.WebSocketResponse:
        self._tabs.append(tab := request.query.get("tab", ""))
        try:
            return await self._browsers.serve(request)
        finally:
            self._tabs.remove(tab)
            self._browsers.tell(self._speaker())
            self._closed_a_tab.set()

    async def _frame(self, request: web.Request) -> web.Response:
        jpeg = await read_body(request, _MAX_FRAME_BYTES, "That frame is too large.")
        since = request.query.get("since", "")
        if not (jpeg.startswith(b"\xff\xd8\xff") and since.isdecimal()):
            raise web.HTTPBadRequest(text="A frame is a JPEG, with `since` in milliseconds.")
        self._camera.show(jpeg, float(since), still="still" in request.query)
        return web.Response(status=204)

    async def _speech(self, request: web.Request) -> web.Response:
        """The simulated robot hears it as any robot would, so only while it listens."""
        body = await read_body(request, _MAX_SPEECH_BYTES, "That was too long. Say less at a time.")
        try:
            speech = _Speech.model_validate_json(body)
        except ValidationError:
            raise web.HTTPBadRequest(text="Speech is `text`, and `pcm` in base64.") from None
        if not self._furhat.awaits_turn:
            raise web.HTTPConflict(text="The robot was not listening. Speak when it has finished.")
        await asyncio.sleep(_ECHO_WAIT)
        await self._furhat.play(speech.pcm, _SPEECH_RATE, speech.text)
        return web.Response(status=204)

    async def _arrive(self, _request: web.Request) -> web.Response:
        """Once the controller can see, if it is going to, so that the greeting is about that."""
        with self._bus.subscribe() as events, contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_FRAME_WAIT):
                while not ((health := self._bus.health.get("camera")) and health.ok):
                    await anext(events)
        if self._browsers:
            self._furhat.set_people(Visitor())
        return web.Response(status=204)
