"""The gap of several controller processes on one Mosquitto, against that of one alone.

Each has its own simulated robot, camera and model server, at the benchmark's pace.
"""

import argparse
import asyncio
import contextlib
import itertools
import random
import statistics
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import utterances
from benchmarks.tables import table
from tests.support.broker import Mosquitto
from tests.support.hall import APIS, open_hall
from tests.support.running import until
from tests.support.services import as_process


async def converse(hall, lines, seed):
    # No first sentence repeats, since the robot would have its sound cached.
    hall.model.reply = lambda call: f"That is idea number {call.number} of today. Tell me more?"
    await asyncio.sleep(random.Random(seed).uniform(0, 5))  # visitors do not speak in chorus
    gaps = []
    for line in lines:
        await hall.robot.pause_before_turn()
        gaps.append((await hall.ask(line)).gap)
    return gaps


async def measure(size, api, lines):
    """The gaps, and how many turns another client of the broker was told of."""
    async with contextlib.AsyncExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Mosquitto(root))
        watcher = await stack.enter_async_context(broker.watch("robots"))
        halls = []
        for number in range(size):
            (folder := root / str(number)).mkdir()
            hall = await stack.enter_async_context(open_hall(api, folder, seed=number))
            mqtt = broker.settings | {"prefix": f"robots/{number}"}
            await stack.enter_async_context(hall.served(as_process, mqtt=mqtt))
            await hall.ready()
            await until(partial(hall.service.is_well, "broker"))
            halls.append(hall)
        gaps = await asyncio.gather(*(converse(hall, lines, n) for n, hall in enumerate(halls)))
        await asyncio.sleep(1)
        published = sum(len(watcher.on(f"{number}/turn")) for number in range(size))
    return list(itertools.chain(*gaps)), published


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controllers", type=int, default=10)
    parser.add_argument("--turns", type=int, default=6, help="for each of them")
    parser.add_argument("--api", choices=APIS, default="realtime")
    options = parser.parse_args()

    rows, medians = [], []
    for size in (1, options.controllers):
        gaps, published = await measure(size, options.api, utterances.HELD_OUT[: options.turns])
        medians.append(statistics.median(gaps))
        rows.append([size, f"{medians[-1]:.3f} s", f"{max(gaps):.3f} s", len(gaps), published])
    table(["Controllers", "Median gap", "Worst", "Turns", "Seen on the broker"], rows)
    print(f"\nDifference of the medians: {medians[1] - medians[0]:+.3f} s")


if __name__ == "__main__":
    asyncio.run(main())
