"""The gap from a visitor's last word to the answer's first sound, here and in peers."""

import argparse
import asyncio
import math
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from benchmarks import utterances
from benchmarks.booth import booth
from benchmarks.tables import table
from benchmarks.trials import FOURTH_ANSWER, LIVEKIT, OURS, RUNS, SITTING, trials

FLOOR = 1.11
BREAK = 0.15
"""A longer silence between two sentences is a break."""
CAPTION = "Gap in seconds, simulated robot and model (dot: a turn; bar: the median)"


def chosen(options):
    tuning = [utterances.Line(text) for text in utterances.TUNING]
    return [
        trial
        for trial in trials(options.peers, tuning if options.tuning else utterances.ENGLISH)
        if trial.run in options.only and options.system in trial.system
    ]


def hold(place, options, starting):
    """Each has a process, and its own simulated robot and model."""
    trial = chosen(options)[place]
    # Systems that say the same lines get the same pace of speech, and the same things.
    seed = options.seed + len(trial.lines[0].text)

    async def measure():
        room = {"timing": trial.timing, "quirks": trial.quirks, "pace": trial.pace}
        async with booth(trial.launcher, options.clip, seed, starting=starting, **room) as stand:
            return await trial.script(stand, trial.lines[: options.turns], seed)

    return asyncio.run(measure())


def finished(options):
    """Each trial with its future, as it ends. Piper needs the cores, so it waits for the rest."""
    spawn = get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(options.at_once, spawn) as pool:
        starting = manager.Lock()
        for with_piper in (False, True):
            running = {
                pool.submit(hold, place, options, starting): trial
                for place, trial in enumerate(chosen(options))
                if (trial.run == "piper") == with_piper
            }
            yield from ((running[future], future) for future in as_completed(running))


def hold_all(options):
    """The turns by run and system, in the order of `RUNS`, and whether every trial ended well."""
    todo, began = chosen(options), time.monotonic()
    todo.sort(key=lambda trial: (list(RUNS).index(trial.run), OURS not in trial.system))
    results, whole = {(trial.run, trial.system): [] for trial in todo}, True
    for count, (trial, future) in enumerate(finished(options), 1):
        error = future.exception()
        results[trial.run, trial.system] += [] if error else future.result()
        whole &= error is None
        progress = f"{count} of {len(todo)} after {time.monotonic() - began:.0f} s"
        outcome = f" FAILED: {error!r}" if error else ""
        print(f"{progress}: {trial.run}, {trial.system}{outcome}", file=sys.stderr)
    return {key: turns for key, turns in results.items() if turns}, whole


def seconds(gap):
    return "no answer" if gap == math.inf else f"{gap:.3f} s"


def median(turns):
    return seconds(statistics.median(turn.gap for turn in turns)) if turns else "none"


def worst(turns):
    return seconds(max(turn.gap for turn in turns))


def by_length(turns):
    lengths = ("short", "middling", "long")
    return "; ".join(median([t for t in turns if t.line.length == each]) for each in lengths)


def tokens(turns):
    return f"{statistics.mean(turn.all_tokens for turn in turns):,.0f}"


def share(holds, among=lambda turn: True):
    def measure(turns):
        outcomes = [bool(holds(turn)) for turn in turns if among(turn)]
        return f"{sum(outcomes)} of {len(outcomes)}"

    return measure


def longest_silence(turns):
    return seconds(max((each for turn in turns for each in turn.silences), default=0))


def most_breaks(turns):
    return max(sum(silence > BREAK for silence in turn.silences) for turn in turns)


def remembers(turns):
    return "yes" if FOURTH_ANSWER in turns[-1].prompt else "no"


saw_thing = share(lambda turn: turn.saw_thing)
heard_right = share(lambda t: t.line.corrected in t.prompt, among=lambda t: t.line.corrected)

MEASURES = (
    ("Median gap, quick voice", "quick", median),
    ("The same in short; middling; long turns", "quick", by_length),
    ("Worst gap, corrected finals included", "quick", worst),
    ("Corrected words that reached the answer's prompt", "quick", heard_right),
    ("Median gap, slow robot, its own voice", "slow", median),
    ("Median gap, slow robot, Piper's voice", "piper", median),
    ("Answers that came in Piper's voice", "piper", share(lambda turn: turn.streamed)),
    ("Longest silence in an answer, slow voice, synthesised ahead", "ahead", longest_silence),
    ("Most breaks in an answer, slow voice, not synthesised ahead", "slow", most_breaks),
    ("Pauses of 2 s that were cut into", "pauses", share(lambda turn: turn.cut_into)),
    ("Billed tokens a turn, over sixteen turns", "quick", tokens),
    ("Billed tokens a turn, around turn 100", "long", tokens),
    ("Turn 4 is verbatim in the prompt of turn 40", "interview", remembers),
    ("Median gap around turn 100", "long", median),
    ("The thing held up was in the answer's prompt", "quick", saw_thing),
    ("Median gap, varying first token", "varying", median),
    ("Median gap, Swedish", "swedish", median),
    ("Median gap, German", "german", median),
)


def report(results):
    rows = [
        [name, *(measure(results[run, s]) if (run, s) in results else "" for s in (OURS, LIVEKIT))]
        for name, run, measure in MEASURES
    ]
    table(["Measure", OURS, LIVEKIT], [row for row in rows if any(cell != "" for cell in row[1:])])
    head = "Run|System|Median gap|Worst|Saw the thing|Billed tokens a turn|Requests a turn"
    rows = [
        [
            *(RUNS[run], system, median(turns), worst(turns), saw_thing(turns), tokens(turns)),
            f"{statistics.mean(turn.requests for turn in turns):.1f}",
        ]
        for (run, system), turns in results.items()
        if run not in ("pauses", "interview")
    ]
    table(head.split("|"), rows)


def plot(results, path):
    from matplotlib.figure import Figure

    panels = [run for run in ("quick", "slow", "piper") if any(key[0] == run for key in results)]
    rows = [{s: turns for (run, s), turns in results.items() if run == each} for each in panels]
    figure = Figure(figsize=(8, sum(0.35 * len(r) + 0.4 for r in rows) + 0.8), layout="constrained")
    heights = [len(each) for each in rows]
    grid = figure.subplots(len(panels), sharex=True, height_ratios=heights, squeeze=False)
    for (axes,), run, systems in zip(grid, panels, rows, strict=True):
        for place, (system, turns) in enumerate(systems.items()):
            gaps = [turn.gap for turn in turns]
            colour = "#1f6feb" if OURS in system else "#6e7781"
            axes.scatter(gaps, [place] * len(gaps), color=colour, alpha=0.4, linewidths=0)
            axes.scatter(statistics.median(gaps), place, color=colour, marker="|", s=400)
        if run == "quick":
            axes.axvline(FLOOR, color="black", linestyle=":", linewidth=1, label="floor")
            axes.legend(frameon=False, loc="lower left")
        axes.set_title(RUNS[run], loc="left", size="medium", weight="bold")
        axes.set_yticks(range(len(systems)), list(systems))
        axes.set(ylim=(len(systems) - 0.5, -0.5))
        axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    figure.supxlabel(CAPTION, size="medium")
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a video of a person facing the camera")
    parser.add_argument("--peers", type=Path, metavar="PYTHON", help="that of their environment")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS, help="these runs")
    parser.add_argument("--system", default="", help="only the systems whose name holds this")
    parser.add_argument("--turns", type=int, help=f"at most, in a conversation of {SITTING}")
    parser.add_argument("--tuning", action="store_true", help="use the tuning lines for English")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--at-once", type=int, default=13, help="conversations side by side")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--each", action="store_true", help="print every turn")
    options = parser.parse_args()

    results, whole = hold_all(options)
    report(results)
    for (run, system), turns in results.items() if options.each else ():
        print(f"\n{RUNS[run]}, {system}", *turns, sep="\n")
    if options.plot and any(run in ("quick", "slow", "piper") for run, _ in results):
        plot(results, options.plot)
    sys.exit(0 if whole else "Some conversations failed, and are missing from the tables.")


if __name__ == "__main__":
    main()
