"""Opens one connection to a Furhat, or says why that failed."""

import asyncio
import contextlib
import errno
import importlib
import os
import socket
import sys
from collections.abc import AsyncIterator
from functools import partial

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.robot import RobotSettings
from robot_controller.robots.furhat.connection import (
    Api,
    Connection,
    Patience,
    Refused,
    Unreachable,
)
from robot_controller.robots.furhat.realtime.connection import RealtimeConnection
from robot_controller.robots.furhat.realtime.link import open_link

API_NAMES: dict[Api, str] = {"realtime": "Realtime API", "remote": "Remote API"}
_LOOKUP_SECONDS = 10


@contextlib.asynccontextmanager
async def open_connection(
    settings: RobotSettings, api: Api, patience: Patience | None = None
) -> AsyncIterator[Connection]:
    """Try one API once. A `RobotError` names the cause and the fix."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            opener = _open_realtime if api == "realtime" else _open_remote
            opening = opener(settings, await _address_of(settings.host), patience or Patience())
            connection = await stack.enter_async_context(opening)
        except (Unreachable, Refused, OSError) as error:
            raise cannot_reach(settings, (api,), error) from None
        yield connection


def cannot_reach(
    settings: RobotSettings, apis: tuple[Api, ...], cause: BaseException | None = None
) -> Unreachable:
    """The error for a robot that answers on none of these APIs, with the system's reason."""
    fixes = {
        "realtime": f"enable the Realtime API in its web interface (port {settings.realtime_port})",
        "remote": f"start its Remote API skill (port {settings.remote_port})",
    }
    fix = (
        "Check that it is on and that [robot] host is right, "
        f"and {' or '.join(fixes[api] for api in apis)}."
    )
    because, reason = "", Unreachable("", cause).reason
    if reason is not None and reason.errno:
        # asyncio replaces the system's words with its own, which hold only the address.
        is_lookup = isinstance(reason, socket.gaierror)
        because = f" ({reason.strerror if is_lookup else os.strerror(reason.errno)})"
        if sys.platform == "darwin" and reason.errno in (errno.EHOSTUNREACH, errno.EPERM):
            fix += " Also allow this program under Privacy & Security > Local Network."
    return Unreachable(f"Cannot reach the robot at {settings.host}{because}. {fix}", reason)


async def _address_of(host: str) -> str:
    """As it is written in a URL. The loop's own look-up would delay the exit while it hangs."""
    async with asyncio.timeout(_LOOKUP_SECONDS):
        found = await in_daemon_thread(
            partial(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
        )
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    return str(address[0]) if family == socket.AF_INET else f"[{address[0]}]"


@contextlib.asynccontextmanager
async def _open_realtime(
    settings: RobotSettings, address: str, patience: Patience
) -> AsyncIterator[Connection]:
    key = await asyncio.to_thread(settings.read_key)
    async with open_link(address, settings.realtime_port, key, patience) as link:
        connection = RealtimeConnection(link)
        with link.receiving(connection.receive):
            yield connection


@contextlib.asynccontextmanager
async def _open_remote(
    settings: RobotSettings, address: str, patience: Patience
) -> AsyncIterator[Connection]:
    # Its libraries are slow to import, and most robots never need them.
    await asyncio.to_thread(importlib.import_module, f"{__package__}.furhat.remote.connection")
    from robot_controller.robots.furhat.remote.connection import RemoteConnection
    from robot_controller.robots.furhat.remote.link import RemoteLink

    async with contextlib.aclosing(RemoteLink(address, settings.remote_port, patience)) as link:
        listed = await link.call("gestures_get", patience.connect) or ()
        gestures = {gesture.name for gesture in listed if gesture and gesture.name}
        yield RemoteConnection(link, address, settings, gestures)
