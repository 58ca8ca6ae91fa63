"""What five open consoles add to the gap, and what a long visit costs the web server.

The consoles are clients that ask for all that the page does. Real browsers would take the cores
from the simulator too.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

import aiohttp

from benchmarks import utterances
from benchmarks.booth import booth, controller
from robot_controller.content import Picture
from robot_controller.control.web.feed import Feed
from robot_controller.events import TimelineChanged, VisitStarted
from robot_controller.memory.entries import Frame, Heard
from robot_controller.vision.base import Keyframe
from tests.support.running import running

CONSOLES = 5
FRAME_EVERY = 0.15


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


async def gaps(clip, turns):
    """Turns with and without consoles alternate, so that the machine's load falls on both."""
    found = {0: [], CONSOLES: []}
    with tempfile.TemporaryDirectory() as state:
        os.environ["STATE_DIRECTORY"] = state
        # Without thinking ahead the gap does not depend on the words, and hides no delay.
        async with booth(controller(turns={"think_ahead": False}), clip) as stand:
            link = next(Path(state).glob("console-*")).read_text().strip()
            for turn in range(turns):
                for count in sorted(found, reverse=bool(turn % 2)):
                    line = utterances.HELD_OUT[turn % len(utterances.HELD_OUT)]
                    async with running(*(console(link) for _ in range(count))):
                        (result,) = await stand.converse([line], things=False)
                    # Longer prompts take longer, whoever is watching.
                    prompt = stand.model.pace.per_billed_token * result.answer_tokens
                    found[count].append(result.gap - prompt)
    return found


def long_visit(turns):
    feed = Feed({})
    feed.take(VisitStarted("visit", None, None, {}))
    tracemalloc.start()
    start = time.process_time()
    for turn in range(turns):
        picture = Picture(str(turn), 640, 480, bytes(60_000))
        for entry in (Heard("word " * 20, at=turn), Frame(Keyframe(0, picture, picture), at=turn)):
            feed.take(TimelineChanged("visit", entry))
    each = (time.process_time() - start) / (2 * turns)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    print(f"{turns} turns: {kept / 1e6:.0f} MB kept, {each * 1e3:.2f} ms an event while traced")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a video of a person facing the camera")
    parser.add_argument("--turns", type=int, default=12, help="with consoles, and again without")
    options = parser.parse_args()

    for turns in (100, 1000, 10_000):
        long_visit(turns)
    medians = []
    for count, found in (await gaps(options.clip, options.turns)).items():
        medians.append(statistics.median(found))
        spread = f"{min(found):.3f} to {max(found):.3f}"
        print(
            f"{count} consoles: median gap {medians[-1]:.3f} s ({spread}), less the prompt's time"
        )
    print(f"Added: {(medians[1] - medians[0]) * 1e3:+.1f} ms")


if __name__ == "__main__":
    asyncio.run(main())
