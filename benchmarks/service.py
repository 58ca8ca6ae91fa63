"""The running service's other figures: start-up, a 1080p camera, interruptions, a long visit."""

import argparse
import asyncio
import itertools
import statistics
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.booth import booth, controller
from benchmarks.utterances import HELD_OUT
from robot_controller.simulator.furhat import Timing
from tests.support.running import free_port, until


async def start(clip):
    helps, starts = [], []
    for _ in range(3):
        began = time.monotonic()
        subprocess.run([sys.executable, "-m", "robot_controller", "--help"], capture_output=True)
        helps.append(time.monotonic() - began)
        async with booth(controller(), clip) as stand:
            starts.append(stand.started_in)
    print(
        f"--help: {statistics.median(helps):.2f} s; to listening: {statistics.median(starts):.2f} s"
    )


async def full_hd(clip):
    """The robot sends JPEGs, and their decoding is counted in."""
    port = free_port()
    launcher = controller(web={"port": port})
    async with booth(
        launcher, clip, timing=Timing(frame_interval=1 / 30), size=(1920, 1080)
    ) as stand:
        print(f"1080p: {await load_during(stand, port, turns=4)}")


async def load_during(stand, port, turns):
    """Hold a conversation, and describe what it cost the service that has that web port."""
    process, before = psutil.Process(stand.process.pid), await lag_counts(port)
    process.cpu_percent()
    await stand.converse(HELD_OUT[:turns], things=False)
    cpu, memory = process.cpu_percent(), process.memory_info().rss
    counts = {bound: n - before[bound] for bound, n in (await lag_counts(port)).items()}
    samples = max(counts.values())
    p99 = min(bound for bound, n in counts.items() if n >= 0.99 * samples)
    return (
        f"{cpu:.0f}% of a core, {memory / 1e6:.0f} MB, "
        f"loop lag p99 under {p99 * 1e3:g} ms in {samples:.0f} samples"
    )


async def lag_counts(port):
    async with (
        aiohttp.ClientSession() as http,
        http.get(f"http://127.0.0.1:{port}/metrics") as page,
    ):
        families = text_string_to_metric_families(await page.text())
    return {
        float(sample.labels["le"]): sample.value
        for family in families
        for sample in family.samples
        if sample.name.endswith("lag_seconds_bucket")
    }


async def long_visit(clip, length=500):
    """The same eight turns around turn 30 and turn 500, of two visits side by side."""

    async def around(middle):
        async with booth(controller(), clip) as stand:
            with stand.hurried(speed=100):
                earlier = itertools.islice(itertools.cycle(HELD_OUT), middle - 6)
                await stand.converse(earlier, things=False)
            turns = (await stand.converse(HELD_OUT[-10:]))[2:]  # two let the caches settle
            memory = psutil.Process(stand.process.pid).memory_info().rss
        gap = statistics.median(turn.gap for turn in turns)
        size = statistics.mean(turn.answer_tokens for turn in turns)
        print(f"Turn {middle}: gap {gap:.2f} s, {size:.0f} tokens billed, {memory / 1e6:.0f} MB")

    await asyncio.gather(around(30), around(length))


async def interruptions(clip):
    delays = []
    async with booth(controller(turns={"interruptions": True}), clip) as stand:
        robot = stand.robot
        await robot.speak(HELD_OUT[0])
        for line in HELD_OUT[1:9]:
            await until(lambda: robot.speaking)
            await asyncio.sleep(0.3)
            spoken = await robot.speak(f"Wait, {line}")
            stopped = [each.at for each in robot.actions if each.kind == "sound_ended"][-1]
            delays.append(stopped - spoken.word_ends[0])
    print(f"Silent after the first word of an interruption: at worst {max(delays):.3f} s")


async def main():
    measures = {f.__name__: f for f in (start, full_hd, interruptions, long_visit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a video of a person facing the camera")
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    options = parser.parse_args()
    for name in options.only:
        await measures[name](options.clip)


if __name__ == "__main__":
    asyncio.run(main())
