"""Memory and alignment of a long audio record, through the recorder and onto the disk.

Time is virtual. The robot's clock drifts, and the network jitters, stalls and drops.

python -m benchmarks.audio_records [--minutes 60] [--drift-ppm 200] [--seed 0]
"""

import argparse
import asyncio
import random
import tempfile
import time
import wave
from pathlib import Path

import looptime
import numpy as np
import psutil

from robot_controller import events
from robot_controller.concurrency import now
from robot_controller.config.records import RecordSettings
from robot_controller.records.recorder import Recorder
from robot_controller.robots.base import Sound
from tests.support.running import running
from tests.support.visits import started

PIECE = 0.02
PIECES_A_CLICK = 50


async def record(folder, options):
    """Returns when each click really sounded, and the memory in use at each minute."""
    chance, clicks, memory = random.Random(options.seed), {}, []

    async def sound(sample_rate):
        silence = bytes(2 * round(PIECE * sample_rate))
        first, stalled_until, away_until = now(), 0.0, 0.0
        for number in range(10**9):
            began = first + number * PIECE * (1 + options.drift_ppm / 1e6)
            if began > max(stalled_until, away_until) + 5:
                if chance.random() < PIECE / 120:
                    stalled_until = began + chance.uniform(0.3, 5)
                elif chance.random() < PIECE / 600:
                    away_until = began + chance.uniform(1, 20)
            if began < away_until:
                continue
            delay = 0.005 + chance.expovariate(1 / 0.015)
            await asyncio.sleep(max(stalled_until, began + PIECE + delay) - now())
            piece = silence
            if number % PIECES_A_CLICK == 0:  # It is half a piece long, and its height names it.
                height = number // PIECES_A_CLICK + 1
                clicks[height] = began - start
                piece = (height.to_bytes(2, "little") * (len(silence) // 4)).ljust(
                    len(silence), b"\0"
                )
            yield Sound(piece, piece)

    bus = events.EventBus()
    recorder = Recorder(RecordSettings(dir=folder, audio=True), bus, sound)
    async with running(recorder.run()):
        await asyncio.sleep(0)
        start = now()
        bus.publish(started())
        for second in range(1, options.minutes * 60 + 1):
            await asyncio.sleep(1)
            while recorder.is_behind:  # The disk does not keep virtual time.
                time.sleep(0.0002)
                await asyncio.sleep(0)
            if second % 60 == 0:
                memory.append(psutil.Process().memory_info().rss / 1e6)
    return clicks, memory


def clicks_in(path):
    found, place = {}, 0
    with wave.open(str(path)) as file:
        while len(left := np.frombuffer(file.readframes(1_000_000), "<i2")[::2]):
            for height, first in zip(*np.unique(left, return_index=True), strict=True):
                found.setdefault(int(height), (place + first) / file.getframerate())
            place += len(left)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--drift-ppm", type=float, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        with asyncio.Runner(loop_factory=looptime.new_event_loop) as runner:
            clicks, memory = runner.run(record(Path(scratch), options))
        [path] = Path(scratch).rglob("*.wav")
        found, size = clicks_in(path), path.stat().st_size
    errors = [abs(found[height] - at) for height, at in clicks.items() if height in found]
    print(
        f"{options.minutes} minutes: {size / 1e6:.0f} MB, {time.process_time():.0f} s of processor"
    )
    print(f"Clicks: {len(errors)} of {len(clicks)} found")
    print(f"Out of place by: median {np.median(errors):.3f} s, worst {max(errors):.3f} s")
    print(
        f"Memory: {memory[0]:.1f} MB at first, {memory[-1]:.1f} at last, {max(memory):.1f} at most"
    )


if __name__ == "__main__":
    main()
