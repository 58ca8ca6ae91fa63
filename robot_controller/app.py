"""The composition root: builds the parts from the settings, and owns them."""

import asyncio
from collections.abc import Iterable
from contextlib import AsyncExitStack
from types import TracebackType
from typing import TYPE_CHECKING, Protocol, Self

from robot_controller.attachments.base import Document
from robot_controller.attachments.embedders import embedder_for
from robot_controller.attachments.knowledge import Knowledge
from robot_controller.attachments.loader import Loader
from robot_controller.audio.voices import OwnVoices
from robot_controller.commands import Attach, Command
from robot_controller.concurrency import BackOff, in_background, now, wait_at_most
from robot_controller.config.settings import Settings
from robot_controller.dialogue.commands import Commands
from robot_controller.dialogue.coordinator import Coordinator
from robot_controller.dialogue.lifecycle import Lifecycle
from robot_controller.errors import AttachmentError, ControllerError, first_of
from robot_controller.events import EventBus, Notice, Origin
from robot_controller.models.base import Model
from robot_controller.models.budget import Budget
from robot_controller.profiles import Profiles
from robot_controller.records.folder import Folder
from robot_controller.records.recorder import Recorder
from robot_controller.records.restart import RestartFile
from robot_controller.robots.base import Robot
from robot_controller.robots.console import ConsoleRobot
from robot_controller.robots.furhat import Furhat
from robot_controller.service.metrics import Metrics
from robot_controller.study.roster import Roster
from robot_controller.text.language import Language
from robot_controller.tools.functions import Function
from robot_controller.tools.toolbox import Toolbox
from robot_controller.vision.base import Camera
from robot_controller.vision.eyes import Eyes

if TYPE_CHECKING:
    from robot_controller.control.web.server import WebServer

_STALLED_AFTER = 10.0
_FILES_WAIT = 5.0


class Part(Protocol):
    async def run(self) -> None:
        """Work until cancelled."""


class Controller:
    """One robot's whole service. Use `async with`, or await `run`.

    A `robot`, `camera` or `model` of your own takes the place of the one in the settings.
    `tools` are typed functions that the model may call.
    The constructor reads files, and raises `UsageError` if the settings cannot work.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        robot: Robot | None = None,
        camera: Camera | None = None,
        model: Model | None = None,
        tools: Iterable[Function] = (),
    ) -> None:
        self.settings = settings
        self.events = bus = EventBus()
        if robot is None and settings.robot.api == "console":
            robot = ConsoleRobot()
        robot = robot or Furhat(settings.robot, bus, voices=OwnVoices(settings, bus))
        self.parts: list[Part] = []
        """What `run` runs, in this order. Subscribers come first, so that they miss nothing."""
        if settings.ros.enabled:
            from robot_controller.control.ros import RosBridge

            self.parts.append(ros := RosBridge(settings.ros, bus, self.send))
            if camera is None and settings.camera.source == "auto":
                camera = ros.camera
        self.eyes = eyes = Eyes(
            settings.camera, robot, bus, sees_ahead=settings.model.sees_ahead, camera=camera
        )
        restart_file = RestartFile(settings, bus)
        budget = Budget(
            settings.budget, restart_file.budget_path, Folder(settings.records.dir.absolute()).make
        )
        self._toolbox = Toolbox(settings.tools, tools, bus)
        self._profiles = profiles = Profiles(settings, bus, budget, self._toolbox, model)
        self._loader = Loader(settings.attachments)
        self._knowledge = Knowledge(
            settings, embedder_for(settings), lambda text: bus.publish(Notice(text))
        )
        self._documents: dict[str, Document] = {}
        self._coordinator = Coordinator(
            robot,
            eyes,
            bus,
            profiles.by_condition,
            _lifecycle(settings, restart_file),
            self._documents,
            self._knowledge,
        )
        roster = Roster(settings, bus)
        self._commands = Commands(self._coordinator, roster, self._fetch)

        self.parts += [Recorder(settings.records, bus, robot.sound), roster]
        self.web: WebServer | None = None
        if settings.web.enabled:
            from robot_controller.control.web import server

            metrics = Metrics(bus)
            self.web = server.WebServer(
                settings, bus, self.send, eyes.preview, metrics, self.alive, roster
            )
            self.parts += [metrics, self.web]
        if settings.mqtt.host:
            from robot_controller.control.mqtt import MqttBridge

            self.parts.append(MqttBridge(settings.mqtt, bus, self.send))
        self.parts += [
            restart_file,
            budget,
            robot,
            eyes,
            self._loader,
            self._knowledge,
            self._toolbox,
            *profiles.models,
        ]
        if profiles.moderator:
            self.parts.append(profiles.moderator)
        self._exits = AsyncExitStack()

    async def run(self) -> None:
        """Serve until cancelled. Raises `ControllerError` if it cannot start."""
        try:
            async with asyncio.TaskGroup() as group:
                for part in self.parts:
                    group.create_task(part.run())
                group.create_task(self._start_up(group))
                # In the body, the dialogue is cancelled first, and the parts see its last events.
                await self._coordinator.run()
        except* ControllerError as errors:
            raise first_of(errors) from None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            await exits.enter_async_context(in_background(self.run()))
            await self.ready()
            self._exits = exits.pop_all()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._exits.__aexit__(kind, error, traceback)

    async def ready(self) -> None:
        """Wait until commands are taken. The robot may still be connecting."""
        await self._coordinator.running.wait()

    async def send(self, command: Command, origin: Origin = "library") -> None:
        """Carry out a command, or raise `CommandError`."""
        await self._commands.send(command, origin)

    async def settled(self, *, or_approval: bool = False) -> None:
        """Wait until the robot has said all that it has to say."""
        await self._coordinator.settled(or_approval=or_approval)

    def alive(self) -> bool:
        """Whether the dialogue loop is running."""
        return now() - self._coordinator.ticked_at < _STALLED_AFTER

    async def _start_up(self, group: asyncio.TaskGroup) -> None:
        tried = {source: asyncio.Event() for source in self.settings.all_files}
        for source, event in tried.items():
            group.create_task(self._learn(source, event))
        for model in self._profiles.models:
            await model.ready()
        await self._toolbox.ready()
        for event in tried.values():
            await wait_at_most(event, _FILES_WAIT / len(tried))
        self._coordinator.open()

    async def _learn(self, source: str, tried: asyncio.Event) -> None:
        """Keeps trying, since a service may start before its network or share is there."""
        back_off = BackOff(10, 600)
        while source not in self._documents:
            try:
                self._documents[source] = await self._loader.load(source, trusted=True)
            except AttachmentError as error:
                if not tried.is_set():
                    self.events.publish(Notice(str(error)))
                tried.set()
                await back_off.pause()
        self._knowledge.learn(self._documents[source])
        tried.set()

    async def _fetch(self, command: Attach, origin: Origin) -> Document:
        if command.data is not None:
            return await self._loader.read(command.source, command.data)
        return await self._loader.load(command.source, trusted=origin in ("terminal", "library"))


def _lifecycle(settings: Settings, file: RestartFile) -> Lifecycle:
    """As the last run left it."""
    if (before := file.load()) is None:
        return Lifecycle(settings, Language.load(settings.voice.language, settings))
    return Lifecycle(
        settings,
        Language.load(before.language or settings.voice.language, settings),
        mode=before.mode,
        microphone=before.microphone,
        paused=before.paused,
        by_appointment=before.by_appointment,
        cut_off=before.cut_off,
    )
