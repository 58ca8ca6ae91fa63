"""What recording, phases and five open consoles each add to the gap.

The same turns are held under each, side by side. Thinking ahead is off, so that no end silence
hides a delay. The consoles are clients that ask for all that the page does, since real browsers
would take the cores from the simulator too.
"""

import argparse
import asyncio
import itertools
import statistics
from pathlib import Path

import aiohttp

from benchmarks.booth import booth, console_link, controller, web_settings
from benchmarks.utterances import HELD_OUT
from robot_controller.config.dialogue import TurnSettings
from robot_controller.simulator.furhat import Timing
from tests.support.model_server import PROFILE
from tests.support.running import running

FRAME_EVERY = 0.15
QUESTIONS = [f"What about question {number}?" for number in range(1, 9)]
PHASES = [
    {"name": "warm-up", "say": "Welcome.", "prompt": "Chat about their journey.", "turns": 2},
    {"name": "interview", "questions": QUESTIONS, "follow_ups": 1},
]


async def console(link):
    async def fetch(path):
        async with http.get(link + path) as response:
            await response.read()

    async def watch():
        while True:
            await fetch("camera")
            await asyncio.sleep(FRAME_EVERY)

    async with aiohttp.ClientSession() as http, running(watch()):
        async for message in await http.ws_connect(link + "events"):
            for event in message.json():
                if picture := (event.get("entry") or {}).get("picture"):
                    await fetch(f"pictures/{picture}")


def added(without, turns, per_token=PROFILE.per_billed_token):
    """The median of the turns' differences, less the model's time for the longer prompt."""
    differences = (
        turn.gap - plain.gap - per_token * (turn.answer_tokens - plain.answer_tokens)
        for plain, turn in zip(without, turns, strict=True)
    )
    return f"{1e3 * statistics.median(differences):+.1f} ms"


async def main(clip, count):
    delays = itertools.count(step=1.7)

    async def converse(consoles=0, **sections):
        await asyncio.sleep(next(delays))  # in step, they would queue for the cores
        web = web_settings()
        launcher = controller(participant="P1", turns={"think_ahead": False}, web=web, **sections)
        async with (
            booth(launcher, clip) as stand,
            running(*(console(console_link(web)) for _ in range(consoles))),
        ):
            return await stand.converse(HELD_OUT[:count])

    plain, unrecorded, recorded, phased, watched = await asyncio.gather(
        converse(),
        converse(records={"enabled": False}),
        converse(records={"frames": True}),
        converse(phases=PHASES),
        converse(consoles=5),
    )
    print(f"Recording with frames: {added(unrecorded, recorded)}")
    print(f"Phases: {added(plain, phased)}")
    print(f"Phases, with the model's time to read their words: {added(plain, phased, 0)}")
    print(f"Five consoles: {added(plain, watched)}")
    final = Timing.recognition + TurnSettings().end_silence
    reaction = max(turn.reaction for turn in recorded if turn.reaction) - final
    print(f"Gaze or LED after the final transcript: at worst {reaction * 1e3:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a video of a person facing the camera")
    parser.add_argument("--turns", type=int, default=10)
    options = parser.parse_args()
    asyncio.run(main(options.clip, options.turns))
