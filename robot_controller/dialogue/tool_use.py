"""Runs the tools that a visit's replies ask for."""

import asyncio
import json
from collections.abc import Sequence

from robot_controller.concurrency import Tasks, now
from robot_controller.dialogue.reply import Reply
from robot_controller.events import EventBus, ToolCalled
from robot_controller.memory.entries import ToolUse
from robot_controller.memory.timeline import Timeline
from robot_controller.models.base import ToolCall, ToolSpec
from robot_controller.tools.base import ToolResult, Tools

_MAX_CALLS = 8
_RUNNING = "No result yet. It is still running, so do not call it again."
_CUT_OFF = ToolResult(False, "It was cut off, and whether it took effect is unknown.")


class ToolUser:
    """Calls tools once turn-taking gives leave. A call outlives a reply that is stopped."""

    def __init__(self, tools: Tools, timeline: Timeline, tasks: Tasks, bus: EventBus, visit: str):
        self._tools, self._timeline = tools, timeline
        self._tasks, self._bus, self._visit = tasks, bus, visit
        self._used: dict[tuple[str, str], asyncio.Task[ToolUse]] = {}

    def switch_to(self, tools: Tools) -> None:
        self._tools = tools

    def specs(self) -> tuple[ToolSpec, ...]:
        return self._tools.specs()

    def turn_over(self) -> None:
        """A call that is still running stays, so that the next turn cannot start it again."""
        self._used = {key: task for key, task in self._used.items() if not task.done()}

    async def use(self, reply: Reply, calls: Sequence[ToolCall]) -> tuple[str, ...]:
        """A result for each call. The same call runs once a turn, whichever reply asks for it."""
        used = self._used
        wanted = {_key(call): call for call in calls[:_MAX_CALLS]}
        if new := [call for key, call in wanted.items() if key not in used]:
            read_only = all(self._tools.is_read_only(call.name) for call in new)
            shown = tuple(f"{call.name} {call.arguments}" for call in new)
            at = await reply.ask_leave(shown, read_only=read_only)
            for call in new:
                used[_key(call)] = task = self._tasks.start(self._call(call, at))
                await self._result(task, reply)
        results = {key: await self._result(used[key], reply) for key in wanted}
        reply.looked_up += [
            each for each in results.values() if self._tools.is_read_only(each.name)
        ]
        skipped = "It was not run: too many tools were called at once."
        return tuple(results[_key(c)].text if _key(c) in results else skipped for c in calls)

    async def _result(self, task: asyncio.Task[ToolUse], reply: Reply) -> ToolUse:
        reply.using_tools = True
        result = await asyncio.shield(task)
        reply.using_tools = False
        return result

    async def _call(self, call: ToolCall, at: float) -> ToolUse:
        began, result = now(), _CUT_OFF
        # The name is logged, and one that the model made up could hold anything.
        name = call.name if any(spec.name == call.name for spec in self.specs()) else "unknown"
        has_effects = not self._tools.is_read_only(call.name)
        if has_effects:
            self._timeline.add(running := ToolUse(call.name, call.arguments, _RUNNING, at=at))
        try:
            result = await self._tools.call(call)
        finally:
            seconds = round(now() - began, 4)
            self._bus.publish(
                ToolCalled(self._visit, name, result.ok, seconds, call.arguments, result.text)
            )
        entry = ToolUse(call.name, call.arguments, result.text, at=at)
        if has_effects and not self._timeline.replace([running], entry):
            self._timeline.add(entry)
        return entry


def _key(call: ToolCall) -> tuple[str, str]:
    """What makes two calls the same, however their JSON is laid out."""
    try:
        return call.name, json.dumps(json.loads(call.arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name, call.arguments
