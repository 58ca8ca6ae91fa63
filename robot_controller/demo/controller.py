"""The real controller, but a typed visitor is heard through the simulated robot's microphone."""

import asyncio
import contextlib
import time

from robot_controller.app import Controller
from robot_controller.commands import Command, Hear
from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError
from robot_controller.events import Origin, TimelineChanged
from robot_controller.memory.entries import Heard
from robot_controller.simulator.furhat import SimulatedFurhat
from robot_controller.text.words import words_of

_MAX_WAITING = 20
_LISTEN_WAIT = 10.0
_RECOGNITION_WAIT = 10.0
_REACTION = 0.5
_WORD_SECONDS = 0.2
_LONGEST_PAUSE = 5.0


class DemoController(Controller):
    def __init__(self, settings: Settings, furhat: SimulatedFurhat) -> None:
        super().__init__(settings)
        self._furhat = furhat
        self._places = asyncio.Semaphore(_MAX_WAITING)
        self._speaking = asyncio.Lock()

    async def send(self, command: Command, origin: Origin = "library") -> None:
        """`Hear` waits for its turn, as a polite visitor would, and returns once it is heard."""
        if not isinstance(command, Hear):
            return await super().send(command, origin)
        if not words_of(command.text):
            raise CommandError("The robot hears only words.")
        if self._places.locked():
            raise CommandError("Too much is waiting to be said. Let the robot catch up.")
        visit = self._visit()
        async with self._places, self._speaking:
            await self.ready()
            await self._until_listening(self._pause_before(command.text))
            if visit not in (None, self._visit()):
                raise CommandError("The visit ended before that could be said.")
            return await self._speak(command.text)

    def _visit(self) -> str | None:
        return self.events.status.visit if self.events.status else None

    def _pause_before(self, text: str) -> float:
        """Any sooner after the robot's own "Hello", a visitor's would be taken for its echo.

        The Remote API does not say when a voice began, so that is reckoned from the words.
        """
        words = len(words_of(text)) if self.settings.robot.api == "remote" else 0
        return min(_REACTION + _WORD_SECONDS * words, _LONGEST_PAUSE)

    async def _until_listening(self, pause: float) -> None:
        for _ in range(round(_LISTEN_WAIT / 0.05)):
            await self.settled(or_approval=True)
            if (status := self.events.status) and status.state == "paused":
                raise CommandError("The robot is paused. Resume it first.")
            if status and status.state == "consent":
                raise CommandError("Consent has not been recorded yet.")
            if self._furhat.listening and status and abs(time.time() - status.time) >= pause:
                return
            await asyncio.sleep(0.05)
        raise CommandError("The robot is not listening. Start a visit, or open its microphone.")

    async def _speak(self, text: str) -> None:
        with self.events.subscribe() as events, contextlib.suppress(TimeoutError):
            await self._furhat.speak(text, word_seconds=0)
            async with asyncio.timeout(self.settings.turns.end_silence + _RECOGNITION_WAIT):
                async for event in events:
                    if isinstance(event, TimelineChanged) and isinstance(event.entry, Heard):
                        return
        raise CommandError("The robot did not hear that. Say it again.")
