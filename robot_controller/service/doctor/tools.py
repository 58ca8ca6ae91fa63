"""Lists the tools that the model would be offered. It calls none."""

import asyncio

from robot_controller.concurrency import in_background
from robot_controller.config.settings import Settings
from robot_controller.events import EventBus
from robot_controller.service.doctor.findings import Check, Outcomes
from robot_controller.tools.toolbox import Toolbox

_SECONDS = 90


def tool_checks(settings: Settings) -> list[Check]:
    late = "An MCP server did not list its tools. Run its command by hand, or check its url."
    return [Check("Tools", _list_tools(settings), _SECONDS, late)] if settings.tools else []


async def _list_tools(settings: Settings) -> Outcomes:
    bus = EventBus()
    toolbox = Toolbox(settings.tools, (), bus)
    async with in_background(toolbox.run()):
        await toolbox.ready(_SECONDS)
        await asyncio.sleep(0)  # Without a server, nothing has yet let it start.
        health = bus.health["tools"]
    yield (
        ("ok", f"On offer: {health.detail or 'none'}.") if health.ok else ("failed", health.detail)
    )
