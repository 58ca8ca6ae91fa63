"""Sends the same messages to several browsers, none of which can hold up the rest."""

import asyncio
import contextlib
import json
from collections.abc import Callable

from aiohttp import WSMsgType, web

from robot_controller.concurrency import Channel

MAX_BROWSERS = 32
MAX_BACKLOG = 1000
SEND_DEADLINE = 20.0
HEARTBEAT = 5.0


def encode(plain: object) -> bytes:
    return json.dumps(plain, separators=(",", ":"), default=str).encode()


class Browsers:
    """Each WebSocket message is a JSON array. The first holds all that `so_far` returns.

    A browser that falls behind is cut off, and starts afresh when it reconnects.
    """

    def __init__(self, so_far: Callable[[], list[bytes]]) -> None:
        self._so_far = so_far
        self._backlogs: set[Channel[bytes]] = set()

    def __len__(self) -> int:
        return len(self._backlogs)

    def tell(self, data: bytes) -> None:
        for backlog in self._backlogs:
            backlog.put(data)

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        if len(self) >= MAX_BROWSERS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_BROWSERS} consoles are already open.")
        socket = web.WebSocketResponse(compress=False, max_msg_size=1024)
        await socket.prepare(request)
        backlog: Channel[bytes] = Channel(MAX_BACKLOG)
        self._backlogs.add(backlog)
        try:
            async with asyncio.TaskGroup() as group:
                sending = group.create_task(_send(request, socket, self._so_far(), backlog))
                async for _ in socket:
                    pass
                sending.cancel()
        finally:
            self._backlogs.remove(backlog)
        return socket


async def _send(
    request: web.Request, socket: web.WebSocketResponse, batch: list[bytes], backlog: Channel[bytes]
) -> None:
    with contextlib.suppress(TimeoutError, ConnectionError):
        while not backlog.dropped:
            async with asyncio.timeout(SEND_DEADLINE):
                await socket.send_frame(b"[%b]" % b",".join(batch), WSMsgType.TEXT)
            # An empty batch lets the page tell a quiet room from a dead connection.
            batch = []
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT):
                    batch = [await anext(backlog), *backlog.drain()]
    if request.transport:
        request.transport.abort()
