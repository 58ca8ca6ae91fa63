"""Another robot and camera, with the model from a settings file: python own_robot.py FILE"""

import asyncio
import sys

import numpy as np

from robot_controller import Controller, load_settings
from robot_controller.robots.base import Connected, PeopleSeen, Person, Robot
from robot_controller.vision.base import Camera


class Kiosk(Robot):
    """A text display with a distance sensor."""

    def __init__(self):
        self.has_spoken = asyncio.Event()

    async def events(self):
        yield Connected()
        yield PeopleSeen((Person("sensor", distance=1.0),))

    async def say(self, text):
        print(f"Display: {text}")
        self.has_spoken.set()
        return text


class TestCard(Camera):
    async def frames(self):
        while True:
            yield np.full((480, 640, 3), (0, 0, 255), np.uint8)
            await asyncio.sleep(0.1)


async def main():
    kiosk = Kiosk()
    settings = load_settings(sys.argv[1], web={"enabled": False})
    async with Controller(settings, robot=kiosk, camera=TestCard()) as controller:
        await kiosk.has_spoken.wait()
        await controller.settled()


asyncio.run(main())
