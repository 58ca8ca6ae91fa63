"""The one way to the robot's voice."""

import asyncio
from collections.abc import Callable

from robot_controller.concurrency import now, wait_at_most
from robot_controller.dialogue.echo import EchoGuard
from robot_controller.robots.base import Robot

_RECONNECTION_WAIT = 10.0
_HUSH_WAIT = 0.5


class Speaker:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._one_at_a_time = asyncio.Lock()
        self._on_sound: Callable[[], None] | None = None
        self.connected = asyncio.Event()
        self.echo = EchoGuard()

    def sound_started(self) -> None:
        on_sound, self._on_sound = self._on_sound, None
        if on_sound:
            on_sound()

    async def say(
        self, text: str, on_sound: Callable[[], None], on_spoken: Callable[[str], None]
    ) -> None:
        """Cancelling it hushes the robot; `on_spoken` still gets the words that came out."""
        async with self._one_at_a_time:
            spoken = await self._try(text, on_sound, on_spoken)
            await asyncio.sleep(0)  # lets news of a lost connection arrive
            if not spoken and not self.connected.is_set():
                await self._try(text, on_sound, on_spoken)

    async def _try(
        self, text: str, on_sound: Callable[[], None], on_spoken: Callable[[str], None]
    ) -> bool:
        await wait_at_most(self.connected, _RECONNECTION_WAIT)

        def sounding() -> None:
            self.echo.started(text)
            on_sound()

        self._on_sound = sounding
        saying = asyncio.ensure_future(self._robot.say(text))
        try:
            await asyncio.wait([saying])
            if saying.result():
                self.sound_started()  # for a robot that does not report it
        except asyncio.CancelledError:
            self._on_sound = None
            self._robot.hush()
            await asyncio.wait([saying], timeout=_HUSH_WAIT)
            raise
        finally:
            self._on_sound = None
            self.echo.ended(now())
            if not saying.cancel() and not saying.cancelled() and saying.result():
                on_spoken(saying.result())
        return bool(saying.result())
