"""A Furhat that speaks the real protocols, and the visitor in front of it."""

import asyncio
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, Self

from robot_controller.concurrency import Channel
from robot_controller.config.robot import RobotSettings
from robot_controller.simulator.actions import STREAMED, Action, Kind
from robot_controller.simulator.core import Core
from robot_controller.simulator.feed import AudioFeed, CameraFeed, Feed
from robot_controller.simulator.profile import SLOW_SYNTHESIS, Quirk, Timing
from robot_controller.simulator.realtime import RealtimeApi
from robot_controller.simulator.remote import RemoteApi
from robot_controller.simulator.room import CameraState, Visitor
from robot_controller.simulator.schedule import every
from robot_controller.simulator.visitor import Spoken, VisitorVoice

__all__ = [
    "SLOW_SYNTHESIS",
    "STREAMED",
    "Action",
    "Quirk",
    "SimulatedFurhat",
    "Spoken",
    "Timing",
    "Visitor",
]

_CLOSED_PORT = 1


class SimulatedFurhat(VisitorVoice):
    """Use it with `async with`. A port of 0 is any free one, and None switches that API off."""

    def __init__(
        self,
        *,
        host: str = "127.0.0.1",
        realtime_port: int | None = 0,
        remote_port: int | None = 0,
        feed_port: int | None = 0,
        audio_port: int | None = None,
        key: str | None = None,
        virtual: bool = False,
        timing: Timing | None = None,
        quirks: Iterable[Quirk | str] = (),
        seed: int = 0,
    ) -> None:
        self.timing = timing or Timing()
        self.quirks = {Quirk(quirk) for quirk in quirks}
        """They can be changed while it runs."""
        self._host, self._key = host, key
        core = Core(self.timing, self.quirks, virtual, seed)
        super().__init__(core, seed)
        self._on = False
        self._servers: dict[str, RealtimeApi | RemoteApi | Feed] = {}
        if feed_port is not None and not virtual:
            self._servers["feed_port"] = CameraFeed(core, host, feed_port)
        if audio_port is not None:
            self._servers["audio_port"] = AudioFeed(core, host, audio_port)
        if realtime_port is not None:
            self._servers["realtime_port"] = RealtimeApi(core, host, realtime_port, key)
        if remote_port is not None:
            self._servers["remote_port"] = RemoteApi(core, host, remote_port)

    async def __aenter__(self) -> Self:
        try:
            await self.switch_on()
        except BaseException:
            await self.switch_off()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.switch_off()

    @property
    def ports(self) -> dict[str, int]:
        """Those that are served, by the name of their setting."""
        return {name: server.port for name, server in self._servers.items()}

    def settings(self, api: str = "auto", **overrides: Any) -> RobotSettings:
        """Settings that reach this robot, and no other."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._host, self._host)
        ports = dict.fromkeys(
            ("realtime_port", "remote_port", "feed_port", "audio_port"), _CLOSED_PORT
        )
        values = {"api": api, "host": host, "key": self._key, **ports, **self.ports, **overrides}
        return RobotSettings.model_validate(values)

    # The visitor

    async def until_listening(self) -> None:
        """Wait until the robot listens, and has nothing left to say."""
        async for _ in every(0.01):
            if self.awaits_turn:
                return

    def set_people(self, *people: Visitor) -> None:
        """Set who is in the room. With no argument, everyone leaves."""
        self._core.room.set_people(people)

    def show(self, jpeg: bytes) -> None:
        """Set what the camera sees. It sends nothing before the first call."""
        self._core.room.view = jpeg

    # What the robot does

    def subscribe(self) -> AbstractContextManager[Channel[Action]]:
        """Every action from now on."""
        return self._core.log.subscribe()

    @property
    def actions(self) -> list[Action]:
        """The latest ten thousand."""
        return list(self._core.log.recent)

    def did(self, kind: Kind) -> list[str]:
        return [action.text for action in self._core.log.recent if action.kind == kind]

    @property
    def said(self) -> list[str]:
        """The words that came out, for each utterance that is over."""
        return self.did("sound_ended")

    @property
    def state(self) -> dict[Kind, str]:
        """The present `gaze`, `led`, `voice` and `face`."""
        return dict(self._core.state)

    @property
    def language(self) -> str:
        """The first of those that it was last asked to recognise."""
        return self._core.languages[0]

    @property
    def phrases(self) -> list[str]:
        """Those that it was last told to expect."""
        return list(self._core.phrases)

    @property
    def listening(self) -> bool:
        return self._core.ears.attended

    @property
    def speaking(self) -> bool:
        return self._core.mouth.sounding

    @property
    def awaits_turn(self) -> bool:
        """It listens, and has nothing left to say."""
        return self.listening and not self._core.mouth.busy

    def choose_voice(self, name: str) -> None:
        """Change the voice, as someone would in the robot's web interface."""
        if not self._core.choose_voice(name):
            raise ValueError(f"The simulated robot has no voice {name}.")

    # Faults

    def set_camera(self, state: CameraState) -> None:
        """A dead camera sends nothing, and a frozen one repeats its last frame."""
        self._core.room.camera = state

    async def switch_off(self) -> None:
        """Cut the power: connections drop, and new ones are refused."""
        self._on = False
        for server in self._servers.values():
            server.unplug()
        self._core.halt()
        for server in self._servers.values():
            await server.stop()

    async def switch_on(self) -> None:
        """Come back from `switch_off`, with voice, face and LED forgotten, or from `unplug`."""
        if not self._on:
            self._on = True
            self._core.boot()
        for server in self._servers.values():
            await server.start()

    async def reboot(self, seconds: float = 1.0) -> None:
        await self.switch_off()
        await asyncio.sleep(seconds)
        await self.switch_on()

    def unplug(self) -> None:
        """Leave connections half-open. They stay silent for ever, and so do new ones for now."""
        self._core.ears.abandon()
        for server in self._servers.values():
            server.unplug()

    async def close_connections(self) -> None:
        """Close each connection cleanly, and stay on. An open listen is left over."""
        self._core.ears.abandon()
        for server in self._servers.values():
            if not isinstance(server, Feed):
                await server.close_connections()
