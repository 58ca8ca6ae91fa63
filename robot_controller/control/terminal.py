"""The terminal: typed, piped or scripted lines in, the conversation out."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from typing import Protocol

from robot_controller import events
from robot_controller.attachments.references import find_references
from robot_controller.commands import Attach, NewVisit, Send, parse_command
from robot_controller.control.slash import HELP, QUOTE_SPACES, parse_slash
from robot_controller.errors import CommandError
from robot_controller.events import Event, EventBus, StatusChanged
from robot_controller.memory.entries import Heard
from robot_controller.stdio import show

_ENDED_BY = {"next": "this question or phase", "goodbye": "the visit"}


class Settled(Protocol):
    async def __call__(self, *, or_approval: bool = False) -> None: ...


class Terminal:
    """The part that prints the conversation, and turns lines into commands."""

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
        self._status: StatusChanged | None = None
        self.model_misconfigured = False

    async def run(self) -> None:
        """Show the conversation, but never in a service's log."""
        with self._bus.subscribe() as channel:
            async for event in channel:
                if isinstance(event, events.TurnFinished) and event.fault == "misconfigured":
                    self.model_misconfigured = True
                elif self._watched or self._is_robot:
                    await self._show(event)

    async def _show(self, event: Event) -> None:
        match event:
            case events.Notice(text, subject) if subject:
                await show(f"{subject}: {text}", problem=True)
            case StatusChanged():
                await self._show_status(event)
            case events.ReplyProposed(text=text, calls=calls, actions=actions):
                lines = [f"Proposed: {text}", *(f"It would call: {call}" for call in calls)]
                lines += [f"It would end {_ENDED_BY[action]}." for action in actions]
                await show("\n".join([*lines, "/approve [TEXT], /regenerate or /stop"]))
            case events.ToolCalled() if self._watched:
                outcome = "gave" if event.ok else "failed:"
                result = " ".join(event.result.split())[:200]
                await show(f"Tool: {event.name} {event.arguments} {outcome} {result}")
            case events.Speaking(text=text) if not self._is_robot:
                await show(f"Robot: {text}")
            case events.TimelineChanged(entry=Heard(text, speaker)) if not self._is_robot:
                await show(f"{speaker or 'Visitor'}: {text}")

    async def _show_status(self, status: StatusChanged) -> None:
        before, self._status = self._status, status
        if (name := status.cut_off) and not (before and before.cut_off == name):
            typed = (
                name if re.fullmatch(r"\w[\w.-]*", name) else json.dumps(name, ensure_ascii=False)
            )
            await show(
                f"A restart cut short the visit of {name}. To go on with it: "
                f"/new_visit {typed} --resume"
            )
        if self._watched and (phase := _phase(status)) and not (before and _phase(before) == phase):
            await show(phase)

    async def read(self, lines: AsyncIterator[str]) -> bool:
        """Take lines until they end and are answered. Returns whether the user asked to quit."""
        async for line in lines:
            if line.lower() in ("/quit", "/exit"):
                if self._is_robot and not self._interactive:
                    await self._settled(or_approval=True)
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
        elif isinstance(command, NewVisit):
            await self._new_visit(command)
        elif command:
            await self._send(command, "terminal")
        else:
            await self._hear(line)

    async def _new_visit(self, command: NewVisit) -> None:
        try:
            await self._send(command, "terminal")
        except CommandError as error:
            if command.participant and command.condition and "condition" in str(error):
                raise CommandError(f"{error} {QUOTE_SPACES}") from None
            raise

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


def _phase(status: StatusChanged) -> str | None:
    if status.position is None or status.position.phase is None:
        return None
    at = status.position
    question = f", question {at.question} of {at.questions}" if at.question else ""
    return f"Phase {at.phase_number} of {at.phases}: {at.phase}{question}"
