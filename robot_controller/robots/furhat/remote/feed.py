"""A Furhat's ZeroMQ feeds."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NoReturn

import zmq
import zmq.asyncio

MAX_MESSAGE_BYTES = 32_000_000


async def read_feed(
    address: str, port: int, deliver: Callable[[bytes], None], silence: float, backlog: int
) -> NoReturn:
    """Deliver each message, or each part of one, as it arrives.

    Reading at once keeps frames fresh; CONFLATE would too, but it breaks on multipart messages.
    ZeroMQ cannot notice a half-open connection, so after `silence` seconds a new one is made.
    """
    context = zmq.asyncio.Context()
    try:
        while True:
            with context.socket(zmq.SUB) as socket, contextlib.suppress(TimeoutError):
                socket.linger, socket.rcvhwm, socket.maxmsgsize = 0, backlog, MAX_MESSAGE_BYTES
                socket.ipv6 = ":" in address
                socket.subscribe(b"")
                socket.connect(f"tcp://{address}:{port}")
                while True:
                    async with asyncio.timeout(silence):
                        parts = await socket.recv_multipart()
                    for part in parts:
                        deliver(part)
                    await asyncio.sleep(0)  # a waiting message is returned without a pause
    finally:
        context.destroy(linger=0)
