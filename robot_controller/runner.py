"""Runs a controller as a program: with logs, systemd and the terminal."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from urllib.parse import quote

import filelock

from robot_controller.app import Controller
from robot_controller.commands import Command
from robot_controller.config.robot import RobotSettings
from robot_controller.control.terminal import Terminal
from robot_controller.errors import ControllerError
from robot_controller.service.event_log import EventLog
from robot_controller.service.systemd import Notifier
from robot_controller.state import state_folder
from robot_controller.stdio import show, typed_lines


async def serve(
    controller: Controller, script: Sequence[str] | None = None, first_visit: Command | None = None
) -> None:
    """Until cancelled or, when the terminal is the robot, until the input is answered."""
    bus = controller.events
    is_robot = controller.settings.robot.api == "console"
    interactive = script is None and sys.stdin is not None and sys.stdin.isatty()
    terminal = Terminal(
        bus,
        controller.send,
        controller.settled,
        is_robot=is_robot,
        interactive=interactive,
        watched=sys.stdout is not None and sys.stdout.isatty(),
    )
    controller.parts[:0] = [EventLog(bus), Notifier(bus, controller.alive), terminal]
    async with controller:
        if first_visit:
            await controller.send(first_visit, "terminal")
        if interactive:
            await show("Type what the visitor says, or /help. Ctrl-C stops.", problem=True)
        asked_to_quit = await terminal.read(typed_lines() if script is None else _each(script))
        if not (asked_to_quit or is_robot):
            await asyncio.Event().wait()
    if terminal.model_misconfigured and not asked_to_quit:
        raise ControllerError("Some turns went unanswered, for the reason given above.")


@contextlib.contextmanager
def sole_use_of(robot: RobotSettings) -> Iterator[None]:
    """Raises `ControllerError` if another of this user's controllers has that robot."""
    name = f"robot-{quote(robot.host.lower())}-{robot.realtime_port}-{robot.remote_port}.lock"
    with contextlib.ExitStack() as held:
        try:
            if robot.api != "console":
                state_folder().mkdir(0o700, parents=True, exist_ok=True)
                held.enter_context(filelock.FileLock(state_folder() / name, blocking=False))
        except filelock.Timeout:
            raise ControllerError(
                "Another controller on this computer already runs this robot. Stop it first."
            ) from None
        except OSError:
            pass  # A full or read-only disk must not keep the robot from talking.
        yield


async def _each(lines: Sequence[str]) -> AsyncIterator[str]:
    for line in lines:
        yield line
        await asyncio.sleep(0)  # Commands never wait, and a run of them would hold the loop.
