"""Turns requests into commands. A refusal is answered in plain text that the page shows."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web

from robot_controller.attachments.limits import MAX_BYTES
from robot_controller.commands import Send, parse_command
from robot_controller.errors import CommandError

MAX_JSON_BYTES = 100_000
UPLOADS_AT_ONCE = 2
SILENCE_DEADLINE = 20.0


class CommandRoutes:
    """Carries out requests, unless the visitor whom they were meant for has gone meanwhile."""

    def __init__(self, send: Send, visitor: Callable[[], str]) -> None:
        self._send = send
        self._visitor = visitor
        self._uploads = asyncio.Semaphore(UPLOADS_AT_ONCE)
        self.routes = [web.post("/commands", self._command), web.post("/attachments", self._upload)]

    async def _command(self, request: web.Request) -> web.Response:
        return await self._carry_out(await _read_json(request), request.query.get("visitor"))

    async def _upload(self, request: web.Request) -> web.Response:
        name = request.query.get("name", "upload")
        visitor = request.query.get("visitor", self._visitor())
        async with self._uploads:
            data = await read_body(request, MAX_BYTES, f"{name} is over the limit of 50 MB.")
            command = {"command": "attach", "source": name, "data": data}
            return await self._carry_out(command, visitor)

    async def _carry_out(self, data: Mapping[str, Any], visitor: str | None) -> web.Response:
        if visitor not in (None, self._visitor()):
            raise web.HTTPConflict(text="The visit ended before that arrived.")
        try:
            await self._send(parse_command(data), "web")
        except CommandError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return web.Response(status=204)


async def _read_json(request: web.Request) -> dict[str, Any]:
    body = await read_body(request, MAX_JSON_BYTES, "That is over the limit of 100 kB.")
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise web.HTTPBadRequest(text='Send a JSON object, such as {"command": "stop"}.')
    return data


async def read_body(request: web.Request, limit: int, too_large: str) -> bytes:
    chunks: list[bytes] = []
    size = 0
    try:
        while max(size, request.content_length or 0) <= limit:
            async with asyncio.timeout(SILENCE_DEADLINE):
                chunks.append(await request.content.readany())
            size += len(chunks[-1])
            if not chunks[-1]:
                # Copying tens of megabytes would hold up the dialogue.
                return await asyncio.to_thread(b"".join, chunks) if size > 1e6 else b"".join(chunks)
    except (TimeoutError, ConnectionError):
        raise web.HTTPRequestTimeout(text="The upload broke off. Try again.") from None
    raise web.HTTPRequestEntityTooLarge(limit, size, text=too_large)
