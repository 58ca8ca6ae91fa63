"""The running service's other figures: start-up, a 1080p camera, a long visit, and more."""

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
from robot_controller.config.dialogue import TurnSettings
from robot_controller.simulator.furhat import Timing
from tests.support.model_server import PROFILE
from tests.support.running import free_port, until


async def start(clip):
    helps, starts = [], []
    for _ in range(5):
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
        process = psutil.Process(stand.process.pid)
        before = await lag_counts(port)
        process.cpu_percent()
        await stand.converse(HELD_OUT[:6], things=False)
        cpu, memory = process.cpu_percent(), process.memory_info().rss
        counts = {bound: n - before[bound] for bound, n in (await lag_counts(port)).items()}
    p99 = min(bound for bound, n in counts.items() if n >= 0.99 * max(counts.values()))
    print(
        f"1080p: {cpu:.0f}% of a core, {memory / 1e6:.0f} MB, loop lag p99 under {p99 * 1e3:g} ms"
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


async def long_visit(clip):
    """The same twelve turns around turn 30 and turn 500. The turns between them are sped up."""
    lines, done = itertools.cycle(HELD_OUT), 0
    async with booth(controller(), clip) as stand:
        for middle in (30, 500):
            with stand.hurried():
                await stand.converse(itertools.islice(lines, middle - 9 - done), things=False)
            turns = (await stand.converse(HELD_OUT[-15:]))[3:]
            done = middle + 6
            gap = statistics.median(turn.gap for turn in turns)
            size = statistics.mean(turn.answer_tokens for turn in turns)
            memory = psutil.Process(stand.process.pid).memory_info().rss
            print(
                f"Turn {middle}: gap {gap:.2f} s, {size:.0f} tokens billed, {memory / 1e6:.0f} MB"
            )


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


async def side_by_side(clip, *variants):
    """The same twelve turns under each. Without thinking ahead, no end silence hides a delay."""

    async def converse(sections):
        launcher = controller(participant="P1", turns={"think_ahead": False}, **sections)
        async with booth(launcher, clip) as stand:
            return await stand.converse(HELD_OUT[:12])

    return await asyncio.gather(*map(converse, variants))


def added_ms(without, turns, per_token=PROFILE.per_billed_token):
    """The median of the turns' differences, less the model's time for the longer prompt."""
    return 1e3 * statistics.median(
        turn.gap - plain.gap - per_token * (turn.answer_tokens - plain.answer_tokens)
        for plain, turn in zip(without, turns, strict=True)
    )


async def recording(clip):
    variants = ({"records": {"enabled": False}}, {"records": {"frames": True}})
    without, turns = await side_by_side(clip, *variants)
    print(f"Recording with frames adds {added_ms(without, turns):+.1f} ms to the gap")
    final = Timing.recognition + TurnSettings().end_silence
    reaction = max(turn.reaction for turn in turns if turn.reaction) - final
    print(f"Gaze or LED after the final transcript: at worst {reaction * 1e3:.0f} ms")


async def phases(clip):
    questions = [f"What about question {number}?" for number in range(1, 9)]
    protocol = [
        {"name": "warm-up", "say": "Welcome.", "prompt": "Chat about their journey.", "turns": 2},
        {"name": "interview", "questions": questions, "follow_ups": 1},
    ]
    without, turns = await side_by_side(clip, {}, {"phases": protocol})
    print(
        f"Phases add {added_ms(without, turns):+.1f} ms to the gap, and "
        f"{added_ms(without, turns, per_token=0):+.1f} ms with the model's time to read their words"
    )


async def main():
    measures = {
        f.__name__: f for f in (start, full_hd, interruptions, recording, phases, long_visit)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a video of a person facing the camera")
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    options = parser.parse_args()
    for name in options.only:
        await measures[name](options.clip)


if __name__ == "__main__":
    asyncio.run(main())
