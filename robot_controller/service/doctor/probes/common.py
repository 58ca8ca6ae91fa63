"""What the trials of both APIs share."""

import asyncio
import io
import random
from collections.abc import Awaitable, Callable

from PIL import Image

from robot_controller.concurrency import now, race
from robot_controller.robots.furhat.connection import Connection

Trial = Callable[[], Awaitable[str]]
Questions = dict[str, Trial]

LONG_SENTENCE = "This is a test of my voice, and it goes on long enough to be cut short."
BARE_SYMBOLS = "Salt & pepper, and 1 < 2."
MARKUP = '<prosody rate="fast">Testing markup.</prosody>'


def new_sentence() -> str:
    """One that the robot is unlikely to have in its cache."""
    return f"This is test number {random.randrange(100, 10_000)} of my voice."


async def watch_camera(connection: Connection, seconds: float) -> str:
    arrivals: list[float] = []
    newest = b""

    def receive(jpeg: bytes) -> None:
        nonlocal newest
        newest = jpeg
        arrivals.append(now())

    await race(connection.stream_camera(receive), asyncio.sleep(seconds))
    await connection.stop_camera()
    if len(arrivals) < 2:
        return f"{len(arrivals)} frames in {seconds:g} s"
    try:
        width, height = Image.open(io.BytesIO(newest)).size
    except OSError:
        return "frames that are not pictures"
    rate = (len(arrivals) - 1) / max(arrivals[-1] - arrivals[0], 0.001)
    return f"{width}x{height}, {len(newest) // 1000} kB, {rate:.0f} a second"
