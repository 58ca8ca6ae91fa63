"""The Realtime API's socket: requests, replies and signs of life."""

import asyncio
import contextlib
import json
import logging
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NoReturn

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from robot_controller.robots.furhat.connection import (
    MAX_MESSAGE_BYTES,
    KeyRefused,
    Patience,
    Refused,
    RobotError,
    Unreachable,
)

Json = dict[str, Any]

_MISSED_HEARTBEATS = 5
# More than one kind, since a robot may report no users while it sees nobody.
_PINGS: tuple[tuple[str, Json], ...] = (
    ("users.once", {}),
    ("voice.status", {"voice_id": True, "voice_list": False}),
    ("face.status", {"face_id": True, "face_list": False}),
)
_LOST = "The connection to the Realtime API was lost."
_KEY_FIX = (
    "Copy the key from the Realtime API page of the robot's web interface into "
    "ROBOT_CONTROLLER_ROBOT__KEY, or into the file named by [robot] key_file."
)

# At debug level the library would log the key, speech and pictures.
_quiet_logger = logging.getLogger(__name__)
_quiet_logger.setLevel(logging.WARNING)


class RealtimeLink:
    """One WebSocket, with a task that reads it and hands each message to the receivers."""

    def __init__(self, socket: ClientConnection, patience: Patience) -> None:
        self.socket, self.patience = socket, patience
        self._receivers: list[Callable[[Json], None]] = []
        self._silent_beats = 0
        self._reader = asyncio.create_task(self._read())

    @contextlib.contextmanager
    def receiving(self, receive: Callable[[Json], None]) -> Iterator[None]:
        """Pass each message to `receive`, in order and without delay."""
        self._receivers.append(receive)
        try:
            yield
        finally:
            self._receivers.remove(receive)

    async def send(self, name: str, /, **fields: Any) -> None:
        try:
            await self.socket.send(json.dumps({"type": f"request.{name}"} | fields))
        except ConnectionClosed:
            raise Unreachable(_LOST) from None

    async def ask(self, name: str, answer: str, /, **fields: Any) -> Json:
        request_id = new_request_id()
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

        def receive(message: Json) -> None:
            final = message["type"] in (f"response.{answer}", "error")
            if final and message.get("request_id") == request_id and not reply.done():
                reply.set_result(message)

        endings: list[asyncio.Future[Any]] = [reply, self._reader]
        with self.receiving(receive):
            await self.send(name, request_id=request_id, **fields)
            await asyncio.wait(
                endings, timeout=self.patience.answer, return_when=asyncio.FIRST_COMPLETED
            )
        if reply.done() and reply.result()["type"] != "error":
            return reply.result()
        if self._reader.done():
            raise Unreachable(_LOST)
        raise Refused(f"The robot did not carry out request.{name}.")

    async def watch(self) -> NoReturn:
        """Raise once the socket is closed or half-open.

        A request serves as the ping, since the robot may ignore real ones. Beats are counted, not
        timed, so that a stall on this side does not pass for a dead robot.
        """
        while not self._reader.done() and self._silent_beats <= _MISSED_HEARTBEATS:
            if self._silent_beats:
                name, fields = _PINGS[(self._silent_beats - 1) % len(_PINGS)]
                await self.send(name, **fields)
            self._silent_beats += 1
            await asyncio.wait([self._reader], timeout=self.patience.heartbeat)
        raise Unreachable(_LOST)

    async def close(self) -> None:
        try:
            if self._silent_beats <= _MISSED_HEARTBEATS:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.2):
                        await self.socket.close()
        finally:
            self.socket.transport.abort()
            await self._reader

    async def _read(self) -> None:
        with contextlib.suppress(ConnectionClosed):
            async for data in self.socket:
                self._silent_beats = 0
                try:
                    message = json.loads(data)
                except (ValueError, RecursionError):
                    continue
                if isinstance(message, dict) and isinstance(message.get("type"), str):
                    for receive in self._receivers:
                        receive(message)


def new_request_id() -> str:
    return str(uuid.uuid4())


@contextlib.asynccontextmanager
async def open_link(
    address: str, port: int, key: str | None, patience: Patience
) -> AsyncIterator[RealtimeLink]:
    try:
        socket = await connect(
            f"ws://{address}:{port}/v1/events",
            proxy=None,
            compression=None,
            open_timeout=patience.connect,
            ping_interval=None,
            max_size=MAX_MESSAGE_BYTES,
            logger=_quiet_logger,
        )
    except (OSError, WebSocketException) as error:
        raise Unreachable("The Realtime API does not answer.", error) from None
    link = RealtimeLink(socket, patience)
    try:
        try:
            reply = await link.ask("auth", "auth", **({"key": key} if key else {}))
        except Refused:
            raise RobotError(f"The Realtime API does not answer a login. {_KEY_FIX}") from None
        if reply.get("access") is not True:
            problem = "refused the key" if key else "asks for a key"
            raise KeyRefused(f"The robot's Realtime API {problem}. {_KEY_FIX}")
        yield link
    finally:
        await link.close()
