"""Reads clips, and draws things into them as if someone held them up."""

import colorsys
import math
import random
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

SHAPES = ("square", "disc", "bar", "label")
NEUTRALS = ((240, 240, 240), (128, 128, 128), (20, 20, 20))


def read_clip(path, rate=10):
    """A video's frames as BGR pixels, `rate` to the second."""
    capture = cv2.VideoCapture(str(Path(path)))
    if not capture.isOpened():
        raise SystemExit(f"Cannot read the video {path}.")
    step, frames, index = capture.get(cv2.CAP_PROP_FPS) / rate, [], 0
    while capture.grab():
        while index + 0.5 >= len(frames) * step:
            frames.append(capture.retrieve()[1])
        index += 1
    return frames


@dataclass(frozen=True)
class Thing:
    colour: tuple[int, int, int]
    """Blue, green and red."""
    x: float = 0.5
    y: float = 0.5
    """Its centre, as shares of the frame's width and height."""
    shape: str = "square"
    area: float = 0.015
    tremor: float = 0.0
    """How far the hand wavers, as a share of the frame's width."""

    def box(self, frame, seconds=0.0):
        """Its rows and columns in the frame, this long after it appeared."""
        rows, columns = frame.shape[:2]
        area = self.area * rows * columns * (4 / math.pi if self.shape == "disc" else 1)
        width = round(math.sqrt(area / (3 if self.shape == "bar" else 1)))
        height = round(area / width)
        left = round((self.x + self.tremor * math.sin(7 * seconds)) * columns - width / 2)
        top = round(self.y * rows + self.tremor * columns * math.cos(5 * seconds) - height / 2)
        left, top = min(max(left, 0), columns - width), min(max(top, 0), rows - height)
        return slice(top, top + height), slice(left, left + width)


def random_thing(chance: random.Random, area=0.015):
    """Anywhere, of any hue or else white, grey or black, and in a hand that wavers."""
    rgb = colorsys.hsv_to_rgb(chance.random(), chance.uniform(0.3, 1), chance.uniform(0.3, 1))
    colour = tuple(round(255 * part) for part in reversed(rgb))
    if chance.random() < 0.2:
        colour = chance.choice(NEUTRALS)
    place = chance.uniform(0.05, 0.95), chance.uniform(0.05, 0.95)
    return Thing(colour, *place, chance.choice(SHAPES), area, tremor=0.005)


def hold_up(frame, thing, seconds=0.0):
    """A copy of the frame with the thing in it, this long after it appeared."""
    frame = frame.copy()
    patch = frame[thing.box(frame, seconds)]
    height, width = patch.shape[:2]
    if thing.shape == "disc":
        cv2.circle(patch, (width // 2, height // 2), width // 2, thing.colour, -1, cv2.LINE_AA)
    else:
        patch[:] = thing.colour
    if thing.shape == "label":
        ink = (255, 255, 255) if sum(thing.colour) < 380 else (0, 0, 0)
        cv2.putText(patch, "Tea", (2, height * 2 // 3), 0, width / 64, ink, 2, cv2.LINE_AA)
    return frame


def with_noise(frame, sigma):
    """Sensor noise, from OpenCV's generator: seed it with `cv2.setRNGSeed`."""
    noise = np.empty(frame.shape, np.int16)
    cv2.randn(noise, (0,) * 3, (sigma,) * 3)
    return cv2.add(frame, noise, dtype=cv2.CV_8U)
