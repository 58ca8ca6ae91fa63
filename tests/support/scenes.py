"""A drawn room with a person in it, and a camera that shows whatever a test wants."""

import asyncio

import cv2
import numpy as np

SKIN, JUMPER = (120, 150, 200), (40, 150, 210)


def room(width=320, height=240):
    pixels = np.full((240, 320, 3), (170, 175, 165), np.uint8)
    cv2.rectangle(pixels, (0, 200), (320, 240), (50, 80, 120), -1)
    cv2.rectangle(pixels, (240, 30), (300, 110), (150, 100, 40), -1)
    return cv2.resize(pixels, (width, height))


def with_person(pixels, x=150, hand=(-15, 190), top=JUMPER):
    pixels = pixels.copy()
    cv2.rectangle(pixels, (x - 40, 100), (x + 40, 240), top, -1)
    cv2.circle(pixels, (x, 75), 24, SKIN, -1)
    cv2.circle(pixels, (x + hand[0], hand[1]), 15, SKIN, -1)
    return pixels


class DrawnCamera:
    """Shows `picture` ten times a second: a frame, a function that gives one, or an error.

    With None it shows nothing.
    """

    def __init__(self, picture):
        self.picture = picture
        self.open = False
        self.openings = 0

    async def frames(self):
        self.open = True
        self.openings += 1
        try:
            while True:
                if isinstance(self.picture, Exception):
                    raise self.picture
                if self.picture is not None:
                    yield self.picture() if callable(self.picture) else self.picture
                await asyncio.sleep(0.1 if self.picture is None else 0.015)
        finally:
            self.open = False
