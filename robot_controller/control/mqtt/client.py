"""A connected paho client, driven by the event loop through paho's public hooks."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Callable
from typing import Any, cast

from paho.mqtt import client as paho
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from robot_controller.concurrency import Channel

_BACKLOG = 1000
_CONNACK = 0
"""Stands among the ids of the packets that await an answer, which start at 1."""


class Lost(ConnectionError):
    """The broker closed the connection, stopped answering or broke the protocol."""


class Client:
    """One connection, whose `messages` end with it.

    Whatever awaits an answer raises `Lost` when it ends, or `TimeoutError` after a keep-alive.
    """

    def __init__(self, dialled: paho.Client) -> None:
        self._paho, self._loop = dialled, asyncio.get_running_loop()
        self._socket = cast(socket.socket | None, dialled.socket())
        self._answers: dict[int, asyncio.Future[ReasonCode | None]] = {}
        self.messages: Channel[paho.MQTTMessage] = Channel(_BACKLOG)
        if self._socket is None:
            raise Lost
        descriptor = self._socket.fileno()
        dialled.on_connect = lambda _client, _data, _flags, code, _: self._answer(_CONNACK, code)
        dialled.on_publish = lambda _client, _data, mid, code, _: self._answer(mid, code)
        dialled.on_subscribe = lambda _client, _data, mid, codes, _: self._answer(mid, codes[0])
        dialled.on_message = lambda _client, _data, message: self.messages.put(message)
        dialled.on_socket_close = lambda *_: self.close()
        dialled.on_socket_register_write = lambda *_: self._loop.add_writer(descriptor, self._write)
        self._loop.add_reader(descriptor, self._read)
        self._loop.add_writer(descriptor, self._write)
        self._timer = self._loop.call_later(1, self._keep_alive)

    async def accepted(self) -> ReasonCode:
        """The broker's answer to the login. Call it before anything else is awaited."""
        return await self._answer_to(_CONNACK)

    async def subscribe(self, topic: str, options: SubscribeOptions | None = None) -> bool:
        """Whether the broker allows it."""
        _, mid = self._open().subscribe(topic, options=options or SubscribeOptions(1))
        return not (await self._answer_to(mid)).is_failure

    async def publish(self, topic: str, payload: str, retain: bool = False) -> None:
        """Wait until the broker has it."""
        await self._answer_to(self._open().publish(topic, payload, 1, retain).mid)

    def leave(self) -> None:
        """Say goodbye if that needs no waiting, so that the broker drops the will."""
        with contextlib.suppress(Lost):
            self._open().disconnect()
            self._write()

    def close(self) -> None:
        """Hang up at once. Without `leave`, the broker then publishes the will."""
        if self._socket is None:
            return
        opened, self._socket = self._socket, None
        self._paho.on_socket_close = self._paho.on_socket_register_write = None
        self._timer.cancel()
        self._loop.remove_reader(opened.fileno())
        self._loop.remove_writer(opened.fileno())
        opened.close()
        self.messages.close()
        for mid in self._answers:
            self._answer(mid, None)

    def _open(self) -> paho.Client:
        if self._socket is None:
            raise Lost
        return self._paho

    async def _answer_to(self, mid: int | None) -> ReasonCode:
        if self._socket is None or mid is None:
            raise Lost
        self._answers[mid] = self._loop.create_future()
        try:
            async with asyncio.timeout(self._paho.keepalive):
                code = await self._answers[mid]
        finally:
            del self._answers[mid]
        if code is None:
            raise Lost
        return code

    def _answer(self, mid: int, code: ReasonCode | None) -> None:
        if (waiting := self._answers.get(mid)) and not waiting.done():
            waiting.set_result(code)

    def _read(self) -> None:
        self._step(self._paho.loop_read)
        # TLS may hold more that it has decrypted, of which the socket shows nothing.
        while isinstance(self._socket, ssl.SSLSocket) and self._socket.pending():
            self._step(self._paho.loop_read)

    def _write(self) -> None:
        self._step(self._paho.loop_write)
        if self._socket and not self._paho.want_write():
            self._loop.remove_writer(self._socket.fileno())

    def _keep_alive(self) -> None:
        self._timer = self._loop.call_later(1, self._keep_alive)
        self._step(self._paho.loop_misc)

    def _step(self, step: Callable[[], Any]) -> None:
        try:
            step()
        except Exception:  # paho has no one error for bytes that are not MQTT
            self.close()
