"""Which frames are kept from real footage.

python -m benchmarks.keyframes FOLDER

The folder holds the clips named below, from intel-iot-devkit/sample-videos (Intel, CC BY 4.0);
vegetables.mp4 and two-people.mp4 are re-encoded from its previews. The times are model-labelled.
The selector's rules were tuned on `TUNING`, and were adjusted once for the visits and for
two-people.mp4. Things of any seed above 21 are new to it, as are the altered clips.
"""

import argparse
import itertools
import math
import random
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import hold_up, random_thing, read_clip, with_noise
from robot_controller.vision.difference import View
from robot_controller.vision.keyframes import ByChange

RATE = 10
ROOM = "one-by-one-person-detection.mp4"
VISITS = ((6, 20), (23, 45), (50, 70), (75, 87), (92, 120), (124, 137))
REMOVALS = ((7.0, 11.0), (17.7, 22.3), (32.0, 34.8))
"""When a bottle is away."""
BELT = ((0.5, 2), (2.3, 4.5), (6, 8), (8.3, 10))
"""When an apple, broccoli, a cauliflower and an orange are each the newest thing in view."""
TUNING = ("book.mkv", "sister.mkv", "vegetables.mp4", "bottle-detection.mp4")
GESTURES = ("book.mkv", "sister.mkv", "eat.mkv", "two-people.mp4")


def select(frames):
    """The time and reason of each keyframe after the first."""
    selector, kept = ByChange(), []
    for index, frame in enumerate(frames):
        if choice := selector.offer(View.of(frame, index / RATE)):
            selector.keep(choice)
            kept.append((choice.view.at, choice.reason))
    return kept[1:]


def looped(frames, seconds, start=0):
    return itertools.islice(itertools.cycle(frames), start, start + round(seconds * RATE))


def tally(kept):
    return f"{len(kept) + 1} keyframes, after the first {dict(Counter(why for _, why in kept))}"


def titled(name):
    return f"{name} (tuning)" if name in TUNING else name


def report_events(name, frames, spans):
    kept = select(frames)
    caught = sum(any(start <= at <= end for at, _ in kept) for start, end in spans)
    print(f"{titled(name)}: {caught} of {len(spans)} caught in {tally(kept)}")


def report_disturbances(name, frames):
    print(f"{name}, looped for a minute: {tally(select(looped(frames, 60)))}")
    rows, columns = frames[0].shape[:2]
    closer = [frame[rows // 8 : rows * 7 // 8, columns // 6 : columns * 5 // 6] for frame in frames]
    print(f"{name}, closer and backwards: {tally(select(looped(closer[::-1], 60)))}")
    still = frames[0]
    bands = np.arange(len(still))[:, None, None] / 25
    disturbances = {
        "noise": lambda i: with_noise(still, 12),
        "flicker": lambda i: np.clip(still * (1 + 0.08 * np.sin(bands + 2 * i)), 0, 255),
        "auto-exposure": lambda i: cv2.convertScaleAbs(still, alpha=1 + 0.3 * math.sin(i / 8)),
    }
    for disturbance, draw in disturbances.items():
        kept = select(draw(index).astype(np.uint8) for index in range(10 * RATE))
        print(f"{name}, still for 10 s with {disturbance}: {tally(kept)}")


def try_thing(frames, thing, start, lead_in):
    """Seconds until a thing that is held up for 1 s is kept as a change, or None."""
    scene = enumerate(looped(frames, lead_in / RATE + 1, start), -lead_in)
    kept = select(hold_up(frame, thing, i / RATE) if i >= 0 else frame for i, frame in scene)
    delays = (at - lead_in / RATE for at, reason in kept if reason == "change")
    return next((delay for delay in delays if delay > -0.01), None)


def contrast(frame, thing):
    """The median CIELAB distance between the thing's colour and what it covers."""
    behind = cv2.cvtColor(frame[thing.box(frame)] / np.float32(255), cv2.COLOR_BGR2Lab)
    colour = cv2.cvtColor(np.float32([[thing.colour]]) / 255, cv2.COLOR_BGR2Lab)
    return np.median(np.linalg.norm(behind - colour, axis=2))


def report_things(name, frames, trials, seed):
    chance, delays, missed = random.Random(seed), [], []
    for _ in range(trials):
        thing = random_thing(chance)
        start, lead_in = chance.randrange(len(frames)), chance.randrange(5, 30)
        if (delay := try_thing(frames, thing, start, lead_in)) is None:
            missed.append(round(contrast(frames[(start + lead_in + 5) % len(frames)], thing)))
        else:
            delays.append(delay)
    print(
        f"{name}, things of 1.5% for 1 s: {len(delays)} of {trials} kept, "
        f"{sum(delay < 0.31 for delay in delays)} within 0.3 s, median {np.median(delays):.1f} s; "
        f"the missed ones' CIELAB distance from their background: {sorted(missed)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=100, help="things held up in each clip")
    parser.add_argument("--seed", type=int, default=11)
    arguments = parser.parse_args()
    folder = arguments.folder
    cv2.setRNGSeed(arguments.seed)
    room = read_clip(folder / ROOM)
    report_events(ROOM, room, VISITS)
    for name, spans in (("bottle-detection.mp4", REMOVALS), ("vegetables.mp4", BELT)):
        report_events(name, read_clip(folder / name), spans)
    for name in GESTURES:
        frames = read_clip(folder / name)
        report_disturbances(titled(name), frames)
        report_things(titled(name), frames, arguments.trials, arguments.seed)
    standing = room[54 * RATE : 67 * RATE]
    report_things("a visitor in the room", standing, arguments.trials, arguments.seed)


if __name__ == "__main__":
    main()
