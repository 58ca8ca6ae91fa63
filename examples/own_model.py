"""A rule-based baseline in place of the language model, and the timings of its turns."""

import asyncio

from robot_controller import Controller, load_settings
from robot_controller.commands import Hear
from robot_controller.content import pictures_in
from robot_controller.events import TurnFinished
from robot_controller.models.base import Finished, Model, Usage


class Parrot(Model):
    async def stream(self, request):
        words = request.messages[-1].parts[-1]
        yield f"You said: {words} I hold {len(pictures_in(request.parts()))} pictures."
        yield Finished("parrot", Usage())


async def main():
    settings = load_settings(
        robot={"api": "console"}, camera={"source": "none"}, web={"enabled": False}
    )
    async with Controller(settings, model=Parrot()) as controller:
        with controller.events.subscribe() as events:
            await controller.send(Hear(text="Good morning."))
            async for event in events:
                if isinstance(event, TurnFinished):
                    print(f"Turn {event.turn} began after {event.timings.first_sound:.3f} s.")
                    break


asyncio.run(main())
