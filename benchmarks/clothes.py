"""How well people in real footage are told apart by their clothes.

python -m benchmarks.clothes FOLDER

The folder is that of `benchmarks.keyframes`. The times and the faces' boxes are model-labelled.
"""

import argparse
import itertools
import time
from collections import Counter
from pathlib import Path

from benchmarks.footage import read_clip
from robot_controller.vision.clothes import Figures, below_face
from robot_controller.vision.difference import View

STANDING = ((10, 15), (28, 40), (55, 65), (79, 83), (97, 114), (128, 133))
FACES = (
    ("book.mkv", "hoodie", (0.44, 0.2, 0.1, 0.18)),
    ("eat.mkv", "jacket", (0.43, 0.18, 0.09, 0.19)),
    ("sister.mkv", "jacket", (0.43, 0.18, 0.09, 0.19)),
    ("two-people.mp4", "blouse", (0.14, 0.27, 0.15, 0.28)),
    ("two-people.mp4", "shirt", (0.68, 0.2, 0.15, 0.3)),
)


def report(name, outfits):
    verdicts = {True: Counter(), False: Counter()}
    for (who, outfit), (other, others) in itertools.combinations(outfits, 2):
        verdicts[who == other][outfit.matches(others) if outfit and others else None] += 1
    print(f"{name}: found in {sum(bool(each) for _, each in outfits)} of {len(outfits)} frames")
    for same, counts in verdicts.items():
        print(f"  pairs of {'one person' if same else 'two people'}: {dict(counts)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    boxed = [
        (who, below_face(View.of(frame, 0).grid, box))
        for clip, who, box in FACES
        for frame in read_clip(folder / clip, rate=3)
    ]
    report("With a box", boxed)
    figures, found, seconds = Figures(), [], 0
    for index, frame in enumerate(read_clip(folder / "one-by-one-person-detection.mp4")):
        figures.see(View.of(frame, 0).grid)
        for start, end in STANDING:
            if index % 10 == 0 and start <= index / 10 <= end:
                seconds -= time.process_time()
                found.append((start, figures.clothes(None)))
                seconds += time.process_time()
    report(f"Without, at {1000 * seconds / len(found):.2f} ms each", found)


if __name__ == "__main__":
    main()
