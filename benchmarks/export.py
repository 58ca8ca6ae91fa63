"""Time and memory of `robot-controller export`, on made-up visits with every usual line.

python -m benchmarks.export [--turns 100000] [--per-visit 10] [--format csv]
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from robot_controller import events
from robot_controller.memory.entries import Said
from tests.support.visits import (
    called,
    frame,
    hearing,
    publish,
    record_files,
    recording,
    started,
    turn,
)

HEARD = "What do you think of this thing here?"
SENTENCES = ("That sounds like a really lovely idea.", "It brightens up the room.", "Tell me more?")


def one_turn(visit, number, view, chance):
    def status(state):
        return events.StatusChanged(state, "automatic", "automatic", "en-US", visit)

    spoken = " ".join(SENTENCES)
    speech, entry = hearing(visit, HEARD)
    more = {"saw": tuple(range(1000, 1020)), "heard_entries": (entry,)}
    return [
        events.TimelineChanged(visit, view),
        called(visit, outcome="cancelled"),
        *speech,
        status("thinking"),
        called(visit, chance.randint(400, 1200)),
        status("speaking"),
        *(events.Speaking(visit, sentence) for sentence in SENTENCES),
        events.TimelineChanged(visit, Said(spoken, at=0)),
        turn(visit, number, HEARD, spoken, chance.gauss(1.2, 0.1), **more),
        status("listening"),
    ]


async def write_records(folder, turns, per_visit):
    chance, view = random.Random(0), frame("red")
    async with recording(folder) as bus:
        for number in range(turns):
            visit, index = divmod(number, per_visit)
            if index == 0:
                bus.publish(started(f"P{visit}", "abc"[visit % 3], f"{visit:012x}"))
            publish(bus, one_turn(f"{visit:012x}", index + 1, view, chance))
            await asyncio.sleep(0.002 if number % 20 == 0 else 0)


def measure(folder, out):
    began, peak, processor = time.perf_counter(), 0, 0.0
    process = psutil.Popen(
        [sys.executable, "-m", "robot_controller", "export", "--out", out],
        env=os.environ | {"ROBOT_CONTROLLER_RECORDS__DIR": str(folder)},
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        processor = sum(process.cpu_times()[:2])
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, "export")
    return time.perf_counter() - began, processor, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--per-visit", type=int, default=10)
    parser.add_argument("--format", choices=["csv", "html"], nargs="+", default=["csv", "html"])
    parser.add_argument("--records", type=Path, help="Keep the records here, or reuse those here.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.records or Path(scratch, "records")
        if not folder.exists():
            asyncio.run(write_records(folder, options.turns, options.per_visit))
        print(f"Records: {sum(path.stat().st_size for path in record_files(folder)) / 1e6:.0f} MB")
        for kind in options.format:
            seconds, processor, peak = measure(folder, Path(scratch, f"out.{kind}"))
            print(f"{kind}: {seconds:.1f} s ({processor:.1f} s of processor), {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
