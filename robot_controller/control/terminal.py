"""The terminal: typed, piped or scripted lines in, the conversation out."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import Protocol

from robot_controller.attachments.references import find_references
from robot_controller.commands import Attach, Send, parse_command
from robot_controller.control.slash import HELP, parse_slash
from robot_controller.errors import CommandError
from robot_controller.events import (
    EventBus,
    Notice,
    ReplyProposed,
    Speaking,
    TimelineChanged,
    TurnFinished,
)
from robot_controller.memory.entries import Heard
from robot_controller.stdio import show


class Settled(Protocol):
    async def __call__(self, *, or_approval: bool = False) -> None: ...


class Terminal:
    def __init__(
        self,
        bus: EventBus,
        send: Send,
        settled: Settled,
        *,
        is_robot: bool,
        interactive: bool,
        watched: bool,
    ) -> None:
        """`is_robot`: no Furhat is there. `interactive`: a person types. `watched`: one reads."""
        self._bus = bus
        self._send = send
        self._settled = settled
        self._is_robot = is_robot
        self._interactive = interactive
        self._watched = watched
        self.model_misconfigured = False

    async def run(self) -> None:
        """Show the conversation, but never in a service's log."""
        with self._bus.subscribe() as events:
            async for event in events:
                match event:
                    case TurnFinished(fault="misconfigured"):
                        self.model_misconfigured = True
                    case _ if not (self._watched or self._is_robot):
                        pass
                    case Notice(text, subject) if subject:
                        await show(f"{subject}: {text}", problem=True)
                    case ReplyProposed(text=text):
                        await show(f"Proposed: {text}\n/approve [TEXT], /regenerate or /stop")
                    case Speaking(text=text) if not self._is_robot:
                        await show(f"Robot: {text}")
                    case TimelineChanged(entry=Heard(text)) if not self._is_robot:
                        await show(f"Visitor: {text}")

    async def read(self, lines: AsyncIterator[str]) -> bool:
        """Take lines until they end and are answered. Returns whether the user asked to quit."""
        async for line in lines:
            if line.lower() in ("/quit", "/exit"):
                return True
            try:
                await self._take(line)
            except CommandError as error:
                await show(str(error), problem=True)
        await self._settled()
        return False

    async def _take(self, line: str) -> None:
        if line.lower() == "/help":
            await show(HELP)
            return
        command = parse_slash(line)
        if not self._interactive and (command is None or self._is_robot):
            await self._settled(or_approval=command is not None)
        if isinstance(command, Attach):
            await self._attach(command.source)
        elif command:
            await self._send(command, "terminal")
        else:
            await self._hear(line)

    async def _hear(self, line: str) -> None:
        command = parse_command({"command": "hear", "text": line})
        if self._is_robot and not self._interactive:
            await show(f"Visitor: {line}")
        labels: dict[str, str] = {}
        for reference in await asyncio.to_thread(find_references, line, local_files=True):
            try:
                await self._attach(reference.source)
            except CommandError as error:
                await show(str(error), problem=True)
                label = "(a file that could not be opened)"
            else:
                label = "(the attached file)"
            labels |= dict.fromkeys((reference.written, reference.source), label)
        if labels:
            # The model has no use for a path, which may hold a user's name or a token.
            names = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
            line = re.sub(names, lambda name: labels[name[0]], line)
        # Not checked again: the limit is on what was typed.
        await self._send(command.model_copy(update={"text": line}), "terminal")

    async def _attach(self, source: str) -> None:
        await self._send(Attach(source=source), "terminal")
        if self._watched or self._is_robot:
            await show("Attached.", problem=True)
