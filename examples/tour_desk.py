"""A desk that looks up tours and books them: python examples/tour_desk.py SETTINGS [WORDS ...]

With words, it answers each as a visitor's turn and stops. Without, it serves until Ctrl-C.
"""

import asyncio
import sys
from typing import Annotated, Literal

from robot_controller import Controller, load_settings
from robot_controller.commands import Hear
from robot_controller.tools import ToolError, tool

Day = Literal["Tuesday", "Friday"]
places = {"Tuesday": 2, "Friday": 12}


@tool(read_only=True)
def free_places() -> dict[str, int]:
    """How many places are free on this week's guided tours."""
    return places


def book_tour(day: Day, people: Annotated[int, "how many will come"] = 1) -> str:
    """Book places on a guided tour, once the visitor has asked for it."""
    if not 1 <= people <= places[day]:
        raise ToolError(f"{day}'s tour has {places[day]} free places.")
    places[day] -= people
    print(f"Booked: {people} on {day}", flush=True)
    return f"Booked. The tour starts at 14:00 on {day}."


async def main(settings_file, *turns):
    settings = load_settings(settings_file)
    async with Controller(settings, tools=[free_places, book_tour]) as controller:
        for words in turns:
            await controller.send(Hear(text=words))
            await controller.settled()
        if not turns:
            await asyncio.Event().wait()


asyncio.run(main(*sys.argv[1:]))
