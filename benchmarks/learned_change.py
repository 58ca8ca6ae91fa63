"""Would a small pretrained image model tell what is new better than colours do?

python -m benchmarks.learned_change FOLDER

The folder is that of `benchmarks.keyframes`. Each frame is compared with its clip's first. The
model's measure is how far the strangest patch is from any patch there, and its threshold is the
lowest at which no gesture in the tuning clips counts.
"""

import argparse
import random
import time
from pathlib import Path

import cv2
import torch
import transformers

from benchmarks.footage import hold_up, random_thing, read_clip
from benchmarks.keyframes import GESTURES, TUNING
from robot_controller.vision.difference import Difference, View

MODEL = "facebook/dinov2-small"
THINGS = 25


class Learned:
    def __init__(self):
        self._model = transformers.AutoModel.from_pretrained(MODEL).eval()

    @torch.inference_mode()
    def describe(self, frame):
        rgb = cv2.resize(frame, (280, 210), interpolation=cv2.INTER_AREA)[..., ::-1] / 255
        scaled = (rgb - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        pixels = torch.from_numpy(scaled).float().permute(2, 0, 1)[None]
        return torch.nn.functional.normalize(self._model(pixels).last_hidden_state[0, 1:])

    def change(self, before, after):
        return float(1 - (after @ before.T).amax(dim=1).min())


class Colours:
    def describe(self, frame):
        return View.of(frame, 0).grid

    def change(self, before, after):
        return len(Difference(before, after).things)


def report(measure, clips):
    chance, scores, started, count = random.Random(5), {}, time.process_time(), 0
    for name, (first, *frames) in clips.items():
        shown = [hold_up(chance.choice(frames), random_thing(chance)) for _ in range(THINGS)]
        before = measure.describe(first)
        scores[name] = [
            [measure.change(before, measure.describe(frame)) for frame in each]
            for each in (frames, shown)
        ]
        count += 1 + len(frames) + len(shown)
    print(
        f"{type(measure).__name__}: {(time.process_time() - started) / count * 1000:.1f} ms a frame"
    )
    limit = max(max(scores[name][0]) for name in scores if name in TUNING)
    for name, (gestures, things) in scores.items():
        print(
            f"  {name}: {sum(each > limit for each in gestures)} of {len(gestures)} gestures "
            f"and {sum(each > limit for each in things)} of {len(things)} things count as new"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    for measure in (Colours(), Learned()):
        report(measure, {name: read_clip(folder / name, rate=5) for name in GESTURES})
