"""Puts a controller and a simulated Furhat together, and lets the user talk to them."""

import asyncio
import contextlib
import sys
import tempfile
import webbrowser
from collections.abc import AsyncIterator
from pathlib import Path

from robot_controller.app import Controller
from robot_controller.commands import Attach, Command, Hear
from robot_controller.concurrency import in_background, in_daemon_thread
from robot_controller.config.settings import Settings
from robot_controller.control.terminal import Terminal
from robot_controller.control.web.server import WebServer
from robot_controller.demo.camera import DemoCamera, gives_frames
from robot_controller.demo.choices import for_demo
from robot_controller.demo.panel import Panel
from robot_controller.errors import ControllerError, UsageError
from robot_controller.events import EventBus, Notice, Origin, VisitStarted
from robot_controller.service.event_log import EventLog
from robot_controller.simulator.furhat import SimulatedFurhat, Timing, Visitor
from robot_controller.stdio import show, typed_lines
from robot_controller.vision.base import Camera
from robot_controller.vision.sources import open_source

BROWSER_VOICE = Timing(robot_word=0.36)
"""About as slow as a browser speaks."""
_VISIT_WAIT = 5.0
_BLIND = "No webcam was found, so the robot talks without seeing. Try --video FILE."


class DemoController(Controller):
    """The real controller, except that a visitor's words and files wait while the model loads."""

    async def send(self, command: Command, origin: Origin = "library") -> None:
        if isinstance(command, Hear | Attach):
            await self.ready()
        await super().send(command, origin)


@contextlib.asynccontextmanager
async def demo_controller(
    settings: Settings, furhat: SimulatedFurhat, api: str, *, in_browser: bool
) -> AsyncIterator[DemoController]:
    """A controller for this robot, not yet running, with the face and camera among its parts."""
    source = settings.camera.source
    automatic = source in ("auto", "robot")
    footage: Camera | None = None
    if source != "none" and not (automatic and in_browser):
        footage = await asyncio.to_thread(open_source, "0" if automatic else source)
        if automatic and not await gives_frames(footage):
            footage, source = None, "none"
            await show(_BLIND, problem=True)
    seeing = settings.camera.model_copy(update={"source": "none" if source == "none" else "robot"})
    async with furhat:
        changes = {"robot": furhat.settings(api), "camera": seeing}
        controller = DemoController(settings.model_copy(update=changes))
        bus, webcam, hears = controller.events, automatic and in_browser, settings.model.speech
        camera = DemoCamera(furhat, bus, controller.eyes, footage, wants_webcam=webcam)
        controller.parts.append(camera)
        if controller.web:
            panel = Panel(furhat, bus, camera, in_browser=in_browser, wants_sound=hears)
            panel.add_to(controller.web)
            controller.parts.append(panel)
        yield controller


async def run_demo(settings: Settings, api: str, *, in_browser: bool) -> None:
    """Until cancelled or, in the terminal, until the input is answered."""
    if in_browser and not settings.web.enabled:
        raise UsageError("--browser needs the web console. Set enabled = true under [web].")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        await _converse(*for_demo(settings, Path(scratch)), api, in_browser=in_browser)


async def _converse(settings: Settings, which_model: str, api: str, *, in_browser: bool) -> None:
    furhat = SimulatedFurhat(timing=BROWSER_VOICE if in_browser else None)
    async with demo_controller(settings, furhat, api, in_browser=in_browser) as controller:
        await show(which_model, problem=True)
        bus = controller.events
        interactive = sys.stdin is not None and sys.stdin.isatty()
        terminal = Terminal(
            bus,
            controller.send,
            controller.settled,
            is_robot=False,
            interactive=interactive,
            watched=not in_browser or sys.stdout.isatty(),
        )
        controller.parts[:0] = [EventLog(bus), terminal]
        # The page opens while the model is still loading.
        async with in_background(_open(controller.web if in_browser else None, bus)), controller:
            if not in_browser:
                await _step_up(furhat, controller)
            if interactive:
                await show("Type what the visitor says, or /help. Ctrl-C stops.", problem=True)
            if await terminal.read(typed_lines()):
                return
            if in_browser:
                await asyncio.Event().wait()
    if terminal.model_misconfigured:
        raise ControllerError("Some turns went unanswered, for the reason given above.")


async def _open(server: WebServer | None, bus: EventBus) -> None:
    if server:
        await server.listening.wait()
        link = server.one_time_link()
        if not await in_daemon_thread(lambda: webbrowser.open(link)):
            bus.publish(Notice("No browser could be opened. Open the web console's link yourself."))


async def _step_up(furhat: SimulatedFurhat, controller: DemoController) -> None:
    """Wait to be noticed, so that the greeting comes before the first line."""
    with controller.events.subscribe() as events, contextlib.suppress(TimeoutError):
        furhat.set_people(Visitor())
        async with asyncio.timeout(_VISIT_WAIT):
            while not isinstance(await anext(events), VisitStarted):
                pass
    await controller.settled(or_approval=True)
