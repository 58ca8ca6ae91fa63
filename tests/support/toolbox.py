"""A running toolbox, called as a model would call it."""

import contextlib
import json

from robot_controller.config.loading import load_settings
from robot_controller.events import EventBus
from robot_controller.models.base import ToolCall
from robot_controller.tools.toolbox import Toolbox
from tests.support.running import running


class Caller:
    def __init__(self, box, bus):
        self.box, self._bus, self.tools = box, bus, box.only(None)

    @property
    def health(self):
        return self._bus.health["tools"]

    @property
    def names(self):
        return [spec.name for spec in self.tools.specs()]

    async def __call__(self, name, written=None, /, **arguments):
        written = json.dumps(arguments) if written is None else written
        return await self.tools.call(ToolCall("call-1", name, written))


@contextlib.asynccontextmanager
async def toolbox(*functions, **settings):
    bus = EventBus()
    box = Toolbox(load_settings(tools=settings).tools, functions, bus)
    async with running(box.run()):
        await box.ready()
        yield Caller(box, bus)
