"""The Realtime API over the simulated robot."""

import asyncio
import contextlib

from aiohttp import WSMsgType, web

from robot_controller.simulator.core import Core
from robot_controller.simulator.network import Endpoint
from robot_controller.simulator.profile import Quirk
from robot_controller.simulator.session import Session


class RealtimeApi(Endpoint):
    """It carries each client's messages to and from a `Session` of its own."""

    def __init__(self, core: Core, host: str, port: int, key: str | None) -> None:
        super().__init__("Realtime API", host, port)
        self._core, self._key = core, key
        self._sockets: set[web.WebSocketResponse] = set()

    async def close_connections(self) -> None:
        await asyncio.gather(*(socket.close(code=1001) for socket in self._sockets))

    async def answer(self, request: web.BaseRequest) -> web.WebSocketResponse:
        if request.path != "/v1/events":
            raise web.HTTPNotFound
        socket = web.WebSocketResponse(autoping=False, autoclose=False, compress=False, timeout=1)
        await socket.prepare(request)
        session = Session(self._core, self._key)

        async def write() -> None:
            with contextlib.suppress(ConnectionError):
                async for message in session.outbox:
                    if self.reaches(request):
                        await socket.send_json(message)

        self._sockets.add(socket)
        session.tasks.start(write())
        session.tasks.start(session.send_sights())
        try:
            async for message in socket:
                if not self.reaches(request):
                    continue
                if message.type is WSMsgType.TEXT:
                    session.receive(message.data)
                elif message.type is WSMsgType.PING and Quirk.IGNORES_PINGS not in session.quirks:
                    await socket.pong(message.data)
        finally:
            self._sockets.discard(socket)
            session.leave()
        return socket
