"""A Furhat as the dialogue knows it: always there, whatever happens to the connection."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from robot_controller.concurrency import Channel, now
from robot_controller.config.robot import RobotSettings
from robot_controller.errors import ControllerError
from robot_controller.events import EventBus, Notice
from robot_controller.robots.appearance import Appearance
from robot_controller.robots.base import (
    Connected,
    Disconnected,
    Gaze,
    Robot,
    RobotEvent,
    Setup,
    SoundStarted,
    Transcript,
)
from robot_controller.robots.connecting import API_NAMES, cannot_reach, open_connection
from robot_controller.robots.connection import (
    Api,
    Connection,
    KeyRefused,
    Patience,
    Unreachable,
)
from robot_controller.robots.perception import Perception
from robot_controller.robots.session import Faculty, Session
from robot_controller.robots.utterance import Utterance
from robot_controller.robots.waiting import Watched, race
from robot_controller.robots.wishes import DEFAULT_SETUP, Wishes

_FIRST_BACK_OFF = 0.1
_CAMERA_DOUBT = 0.25
_TROUBLES: dict[Faculty, str] = {
    "hearing": "The robot will not listen. Stop any other skill on it, and check its recogniser "
    "under Settings in its web interface. If it booted before its network, restart it.",
    "speech": "The robot's voice failed. Check that the robot is online, stop any other skill on "
    "it, and check its speech engine under Settings in its web interface.",
}


class Furhat(Robot):
    def __init__(
        self, settings: RobotSettings, bus: EventBus, patience: Patience | None = None
    ) -> None:
        settings.read_key()  # a bad key file is a usage error, not something to retry
        self._settings, self._bus, self._patience = settings, bus, patience or Patience()
        self._apis = tuple(api for api in API_NAMES if settings.api in (api, "auto"))
        self._wishes = Wishes()
        self._perception = Perception(self._wishes, self._patience.stretch)
        self._appearance = Appearance(self._notify)
        self._session: Session | None = None
        self._last_api: Api | None = None
        self._utterance: Utterance | None = None
        self._has_camera: Watched[bool | None] = Watched(None)
        self._viewers: list[Channel[bytes]] = []
        self._failing: set[Faculty] = set()
        self._notices: set[str] = set()

    def events(self) -> AsyncIterator[RobotEvent]:
        return self._perception.events

    async def say(self, text: str) -> str:
        utterance = Utterance(text, self._setup.language)
        if (session := self._session) is None or not utterance.words:
            return ""
        self._utterance = utterance
        session.utterances.put(utterance)
        self._deafen(not session.connection.abilities.interruptible)
        try:
            await utterance.over.wait()
        finally:
            utterance.hushed.set()
            self._utterance = None
            self._deafen(False)
        return utterance.spoken

    def hush(self) -> None:
        if self._utterance is not None:
            self._utterance.hushed.set()
        for unsent in self._session.utterances.drain() if self._session else ():
            unsent.over.set()

    def listen(self, wanted: bool) -> None:
        self._wishes.listening = wanted
        self._update()

    def look(self, gaze: Gaze) -> None:
        self._wishes.gaze = gaze
        self._update()

    def gesture(self, name: str) -> None:
        if self._session is not None and name in self._session.connection.abilities.gestures:
            self._session.gestures.put(name)

    def light(self, colour: str) -> None:
        self._wishes.colour.set(colour)

    def set_up(self, setup: Setup) -> None:
        self._wishes.setup = setup
        self._update()

    async def has_camera(self) -> bool:
        async def see_a_frame() -> None:
            """That settles it sooner, on a robot that leaves the question unanswered."""
            await asyncio.sleep(_CAMERA_DOUBT)
            async with contextlib.aclosing(self.frames()) as frames:
                await anext(frames)
            self._has_camera.set(True)

        await race(self._has_camera.differs_from(None), see_a_frame())
        return bool(self._has_camera.value)

    async def frames(self) -> AsyncGenerator[bytes, None]:
        viewer: Channel[bytes] = Channel(1)
        self._viewers.append(viewer)
        self._wishes.camera.set(True)
        try:
            async for jpeg in viewer:
                yield jpeg
        finally:
            self._viewers.remove(viewer)
            self._wishes.camera.set(bool(self._viewers))

    async def run(self) -> None:
        back_off, first_attempt = _FIRST_BACK_OFF, True
        while True:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    connection = await self._connect(stack, first_attempt)
                    connected_at = now()
                    await self._serve(connection)
                if now() - connected_at > self._patience.back_off:
                    back_off = _FIRST_BACK_OFF
                problem = cannot_reach(self._settings, self._apis)
            except ControllerError as error:
                if self._is_fatal(error):
                    raise
                problem = str(error)
            self._bus.report("robot", False, problem)
            await asyncio.sleep(back_off)
            back_off, first_attempt = min(back_off * 2, self._patience.back_off), False

    def _is_fatal(self, error: ControllerError) -> bool:
        """A key that never worked is a mistake. One that stops working may be put right."""
        return isinstance(error, KeyRefused) and self._last_api is None

    async def _connect(self, stack: contextlib.AsyncExitStack, first_attempt: bool) -> Connection:
        """Try the API that worked last, or else the better one, and then the other."""
        problem: ControllerError = Unreachable(cannot_reach(self._settings, self._apis))

        async def attempt(api: Api) -> Connection | None:
            nonlocal problem
            try:
                opening = open_connection(self._settings, api, self._patience)
                return await stack.enter_async_context(opening)
            except Unreachable:
                return None
            except ControllerError as error:
                if self._is_fatal(error):
                    raise
                problem = error
                return None

        first, *others = sorted(self._apis, key=lambda api: api != self._last_api)
        if connection := await attempt(first):
            return connection
        if others and (connection := await attempt(others[0])):
            # The robot may have come back between the two attempts.
            if first == "realtime" and not first_attempt:
                return await attempt(first) or connection
            return connection
        raise problem

    async def _serve(self, connection: Connection) -> None:
        """Return when the connection is lost."""
        session = Session(
            connection, self._wishes, self._appearance, self._patience, self._report, self._show
        )
        connection.emit = self._take
        self._session, self._last_api = session, connection.api
        self._failing.clear()
        self._report("hearing", True)
        self._perception.take(Connected(connection.abilities))
        try:
            with contextlib.suppress(Unreachable):
                await race(session.run(), self._find_camera(connection))
        finally:
            self._session, connection.emit = None, lambda event: None
            self._perception.take(Disconnected())
            if self._utterance is not None:
                self._utterance.over.set()
            for viewer in self._viewers:
                viewer.drain()

    async def _find_camera(self, connection: Connection) -> None:
        if not self._has_camera.value:
            is_real = not await connection.is_virtual()
            self._has_camera.set(is_real or bool(self._has_camera.value))
        await asyncio.Event().wait()

    def _take(self, event: RobotEvent) -> None:
        if isinstance(event, Transcript):
            self._report("hearing", True)
        self._perception.take(event)
        if isinstance(event, SoundStarted) and self._utterance is not None:
            self._deafen(self._wishes.deafened or not self._setup.interruptions)

    @property
    def _setup(self) -> Setup:
        return self._wishes.setup or DEFAULT_SETUP

    def _deafen(self, deafened: bool) -> None:
        self._wishes.deafened = deafened
        self._update()

    def _update(self) -> None:
        listened_as = self._wishes.microphone.value
        self._wishes.update()
        if self._wishes.microphone.value != listened_as:
            self._perception.end_stretch()

    def _show(self, jpeg: bytes) -> None:
        for viewer in self._viewers:
            viewer.put(jpeg)

    def _report(self, faculty: Faculty, works: bool) -> None:
        (self._failing.discard if works else self._failing.add)(faculty)
        if self._failing:
            self._bus.report("robot", False, _TROUBLES[min(self._failing)])
        elif self._last_api is not None:
            self._bus.report("robot", True, f"{API_NAMES[self._last_api]} at {self._settings.host}")

    def _notify(self, text: str) -> None:
        if text not in self._notices:
            self._notices.add(text)
            self._bus.publish(Notice(text))
