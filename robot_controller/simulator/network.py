"""The simulated robot's HTTP ports, and the ways in which they fail."""

import asyncio
import errno
import os
from abc import ABC, abstractmethod
from typing import NoReturn

from aiohttp import web

from robot_controller.errors import ControllerError


def cannot_listen(name: str, host: str, port: int, number: int | None) -> ControllerError:
    if number == errno.EADDRINUSE:
        return ControllerError(
            f"Port {port}, for the simulated {name}, is in use. "
            "Stop the other simulator or Furhat SDK, or choose another port."
        )
    reason = os.strerror(number) if number and number > 0 else "no such address"
    return ControllerError(
        f"The simulated {name} cannot listen on {host}:{port}: {reason}. Check the host and port."
    )


async def hang() -> NoReturn:
    """Never answer. The handler is cancelled when its client leaves."""
    while True:
        await asyncio.Event().wait()


class Endpoint(ABC):
    """One port. It keeps its number when it is switched off and on."""

    def __init__(self, name: str, host: str, port: int) -> None:
        self.port = port
        self._name, self._host = name, host
        self._runner: web.ServerRunner | None = None
        self._unplugged = False
        self._orphans: set[web.RequestHandler] = set()

    @abstractmethod
    async def answer(self, request: web.BaseRequest) -> web.StreamResponse: ...

    async def start(self) -> None:
        self._unplugged = False
        if self._runner is not None:
            return
        server = web.Server(self._serve, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, self._host, self.port).start()
        except OSError as error:
            raise cannot_listen(self._name, self._host, self.port, error.errno) from None
        self.port = self._runner.addresses[0][1]

    async def stop(self) -> None:
        """Drop every connection without a word, and refuse new ones."""
        if (runner := self._runner) is None:
            return
        for site in runner.sites:
            await site.stop()
        await asyncio.sleep(0)  # lets a connection that was just accepted be listed
        for transport in self._transports():
            transport.abort()
        self._runner = None
        await runner.cleanup()

    def unplug(self) -> None:
        """Go silent until `start`. Connections made before then stay open, and silent for ever."""
        self._unplugged = True
        self._orphans = set(self._connections())

    async def close_connections(self) -> None:
        for transport in self._transports():
            transport.close()

    def reaches(self, request: web.BaseRequest) -> bool:
        if self._unplugged:
            self._orphans.add(request.protocol)
        return request.protocol not in self._orphans

    def _connections(self) -> list[web.RequestHandler]:
        return self._runner.server.connections if self._runner and self._runner.server else []

    def _transports(self) -> list[asyncio.Transport]:
        return [each.transport for each in self._connections() if each.transport is not None]

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        if not self.reaches(request):
            await hang()
        response = await self.answer(request)
        if not self.reaches(request):
            await hang()
        return response
