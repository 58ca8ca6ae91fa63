"""The gap from a visitor's last word to the answer's first sound, here and in peers."""

import argparse
import asyncio
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks import utterances
from benchmarks.booth import booth, controller
from benchmarks.peers.catalogue import PEERS

FLOOR = 1.11
CAPTION = "Gap in seconds, simulated robot and model (dot: a turn; bar: the median)"
OURS = {
    "robot-controller, Realtime API": controller(),
    "robot-controller, not thinking ahead": controller(turns={"think_ahead": False}),
    "robot-controller, Remote API": controller("remote"),
}


def peer(python, script, *options):
    def command(robot, model, folder):
        path = Path(__file__).parent / "peers" / script
        ports = ["--realtime-port", str(robot.ports["realtime_port"]), "--model-url", model.url]
        return [python.absolute(), path, *ports, *options]

    return command


async def measure(launcher, clip, lines, seed):
    """Conversations of twelve turns, each with a fresh process."""
    turns, tokens = [], 0
    for start in range(0, len(lines), 12):
        async with booth(launcher, clip, seed + start) as stand:
            turns += await stand.converse(lines[start : start + 12], seed + start)
            tokens += sum(call.prompt_tokens for call in stand.model.calls)
    return turns, tokens / len(turns)


def run_system(label, options, lines):
    launcher = OURS.get(label) or peer(options.peers, *PEERS[label])
    return asyncio.run(measure(launcher, options.clip, lines, options.seed))


def row(label, turns, tokens):
    gaps = [turn.gap for turn in turns]
    return (
        f"| {label} | {statistics.median(gaps):.3f} s | {max(gaps):.2f} s "
        f"| {sum(turn.saw_thing for turn in turns)} of {len(turns)} | {tokens:,.0f} "
        f"| {statistics.mean(turn.requests for turn in turns):.1f} |"
    )


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.45 * len(results) + 1.2), layout="constrained")
    axes = figure.subplots()
    for place, (label, turns) in enumerate(results.items()):
        gaps = [turn.gap for turn in turns]
        colour = "#1f6feb" if label in OURS else "#6e7781"
        axes.scatter(gaps, [place] * len(gaps), color=colour, alpha=0.4, linewidths=0)
        axes.scatter(statistics.median(gaps), place, color=colour, marker="|", s=500)
    axes.axvline(FLOOR, color="black", linestyle=":", linewidth=1, label="floor")
    axes.set_yticks(range(len(results)), list(results))
    axes.set(xlim=(0, None), ylim=(len(results) - 0.5, -0.5))
    figure.supxlabel(CAPTION, size="medium")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a video of a person facing the camera")
    parser.add_argument("--peers", type=Path, metavar="PYTHON", help="that of their environment")
    parser.add_argument("--only", default="", help="run the systems whose label holds this")
    parser.add_argument("--turns", type=int, default=24, choices=(12, 24))
    parser.add_argument("--tuning", action="store_true", help="use the tuning utterances")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--at-once", type=int, default=3, help="systems that run side by side")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--each", action="store_true", help="print every turn")
    options = parser.parse_args()

    labels = [*OURS, *(PEERS if options.peers else ())]
    labels = [label for label in labels if options.only in label]
    lines = (utterances.TUNING if options.tuning else utterances.HELD_OUT)[: options.turns]
    print(
        "| System | Median gap | Worst | Saw the object | Prompt tokens a turn | Requests a turn |"
    )
    print("|---|---|---|---|---|---|")
    results = {}
    with ProcessPoolExecutor(options.at_once, get_context("spawn")) as pool:
        runs = pool.map(partial(run_system, options=options, lines=lines), labels)
        for label, (turns, tokens) in zip(labels, runs, strict=True):
            results[label] = turns
            print(row(label, turns, tokens), flush=True)
            if options.each:
                print(*zip(turns, lines, strict=True), sep="\n")
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
