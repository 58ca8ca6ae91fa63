"""Can it be left alone? A simulated week, then the real process over real sockets.

It fails on a crash, a visitor left without a word, anything carried from one visit to the next,
or growth in memory, tasks, threads or descriptors. It needs Linux and Mosquitto.
"""

import argparse
import asyncio
import sys

from benchmarks.soak_sockets import soak_sockets
from benchmarks.soak_week import soak_week


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=("week", "sockets", "both"), default="both")
    parser.add_argument("--visits", type=int, default=2000, help="of the week; 2000 take 7 days")
    parser.add_argument("--minutes", type=float, default=20, help="over real sockets")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    passed = []
    if options.part != "sockets":
        passed.append(soak_week(options.visits, options.seed).conclude())
    if options.part != "week":
        findings = asyncio.run(soak_sockets(60 * options.minutes, options.seed))
        passed += [each.conclude() for each in findings]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
