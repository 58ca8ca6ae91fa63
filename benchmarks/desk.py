"""Plays a day at a front desk, and counts who was answered and whether any words were mixed."""

import argparse
import asyncio
import contextlib
import tempfile

import looptime

from tests.support.day import Day


def play(parties, seed):
    day = Day(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=2)) as runner,
    ):
        runner.run(day.play(parties))
    print(f"Seed {seed}: {parties} parties ({dict(day.kinds)}) in {day.visits} visits")
    print(f"Prompts with two parties' words: {len(day.mixed_prompts)}", *day.mixed_prompts[:5])
    for name, marks in {
        "meant for the robot": day.meant,
        "side talk": day.others,
        "from far away, during a visit": day.far,
        "from far away or an empty hall, between visits": day.between,
        "to each other, straight after its question": day.conferring,
    }.items():
        print(f"Answered, {name}: {day.answered(marks)} of {len(marks)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parties", type=int, default=300)
    parser.add_argument("--seed", type=int, nargs="+", default=[1], help="a day for each")
    options = parser.parse_args()
    for seed in options.seed:
        play(options.parties, seed)
