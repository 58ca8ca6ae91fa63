"""The demo's controller."""

from robot_controller.app import Controller
from robot_controller.commands import Attach, Command, Hear
from robot_controller.events import Origin


class DemoController(Controller):
    """The real controller, except that a visitor's words and files wait while the model loads."""

    async def send(self, command: Command, origin: Origin = "library") -> None:
        if isinstance(command, Hear | Attach):
            await self.ready()
        await super().send(command, origin)
