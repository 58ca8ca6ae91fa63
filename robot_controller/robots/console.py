"""A robot that is only the terminal: it prints what it says."""

from collections.abc import AsyncIterator

from robot_controller.robots.base import Abilities, Connected, Robot, RobotEvent
from robot_controller.stdio import show


class ConsoleRobot(Robot):
    """It hears nothing: typed lines reach the dialogue as commands."""

    async def events(self) -> AsyncIterator[RobotEvent]:
        yield Connected(Abilities(voiced=False))

    async def say(self, text: str) -> str:
        await show(f"Robot: {text}")
        return text
