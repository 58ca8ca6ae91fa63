"""Connects to a Furhat again and again, and chooses between its APIs."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import NoReturn

from robot_controller.concurrency import BackOff, now
from robot_controller.config.robot import RobotSettings
from robot_controller.errors import ControllerError
from robot_controller.events import EventBus
from robot_controller.robots import connecting  # as a module, since it imports this package
from robot_controller.robots.furhat.connection import (
    Api,
    Connection,
    KeyRefused,
    Patience,
    Unreachable,
)

_FIRST_BACK_OFF = 0.1


class Reconnection:
    """Owns the connection, remembers which API worked last, and names each outage once."""

    def __init__(self, settings: RobotSettings, bus: EventBus, patience: Patience) -> None:
        self._settings, self._bus, self._patience = settings, bus, patience
        self._apis = tuple(api for api in connecting.API_NAMES if settings.api in (api, "auto"))
        self._last_api: Api | None = None
        self._told: set[str] = set()
        """What has been said of the present outage."""

    async def run(self, serve: Callable[[Connection], Awaitable[None]]) -> NoReturn:
        """`serve` raises when its connection is lost, and returns to get the Realtime API."""
        back_off, first_attempt = BackOff(_FIRST_BACK_OFF, self._patience.back_off), True
        while True:
            connected_at = None
            try:
                async with contextlib.AsyncExitStack() as stack:
                    connection = await self._connect(stack, first_attempt)
                    connected_at, self._last_api = now(), connection.api
                    self._told.clear()
                    await serve(connection)
                self._last_api = "realtime"
            except ControllerError as error:
                if self._is_fatal(error):
                    raise
                self._tell(error)
                if connected_at is not None and now() - connected_at > self._patience.back_off:
                    back_off.reset()
                await back_off.pause()
            first_attempt = False

    def describe(self, api: Api) -> str:
        return f"{connecting.API_NAMES[api]} at {self._settings.host}"

    async def answers(self, api: Api) -> bool:
        with contextlib.suppress(ControllerError):
            async with connecting.open_connection(self._settings, api, self._patience):
                return True
        return False

    def _is_fatal(self, error: ControllerError) -> bool:
        """A key that never worked is a mistake. One that stops working may be put right."""
        return isinstance(error, KeyRefused) and self._last_api is None

    async def _connect(self, stack: contextlib.AsyncExitStack, first_attempt: bool) -> Connection:
        """Try the API that worked last, or else the better one, and then the other."""
        problems: list[ControllerError] = []

        async def attempt(api: Api) -> Connection | None:
            try:
                opening = connecting.open_connection(self._settings, api, self._patience)
                return await stack.enter_async_context(opening)
            except ControllerError as error:
                if self._is_fatal(error):
                    raise
                problems.append(error)
                return None

        first, *others = sorted(self._apis, key=lambda api: api != self._last_api)
        if connection := await attempt(first):
            return connection
        if others and (connection := await attempt(others[0])):
            # The robot may have come back between the two attempts.
            if first == "realtime" and not first_attempt:
                return await attempt(first) or connection
            return connection
        raise min(problems, key=lambda problem: isinstance(problem, Unreachable))

    def _tell(self, problem: ControllerError) -> None:
        """A robot that is going down or coming up fails in several ways, which are not news."""
        if isinstance(problem, Unreachable):
            reason = problem.reason
            is_usual = reason is None or isinstance(reason, ConnectionError | TimeoutError)
            problem = connecting.cannot_reach(self._settings, self._apis, reason)
            if self._told and (is_usual or str(problem) in self._told):
                return
            self._told.add(str(problem))
        else:
            self._told.clear()
        self._bus.report("robot", False, str(problem))
