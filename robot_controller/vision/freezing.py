"""Tells a frozen camera from one that is meant to repeat a picture."""

import cv2
import numpy as np

from robot_controller.vision.difference import View

_EVIDENCE = 5
"""Frames in a row that must have shown a sensor's noise."""
_NOISY = 0.15
_CUT = 0.5
"""Shares of the picture that differ slightly from noise, and greatly at a cut."""
_FEATURELESS = 4.0
_LONGEST_REPEAT = 0.5


class FreezeDetector:
    """A sensor never gives the same frame twice, so a noisy feed that starts to repeat is stuck.

    A feed that never had noise, cuts to a still picture, or goes blank is taken at its word.
    """

    def __init__(self) -> None:
        self._last: View | None = None
        self._repeated_for = 0.0
        self._noisy_frames = 0

    def is_stuck(self, view: View) -> bool:
        last = self._last
        if last is None or last.pixels.shape != view.pixels.shape:
            self._noisy_frames = 0
        elif cv2.norm(last.pixels, view.pixels, cv2.NORM_INF) == 0:
            self._repeated_for = view.at - last.at
            return self._noisy_frames >= _EVIDENCE and not _is_featureless(view)
        elif self._repeated_for < _LONGEST_REPEAT and _shows_noise(last, view):
            self._noisy_frames += 1
        else:
            self._noisy_frames = 0
        self._last, self._repeated_for = view, 0.0
        return False


def _shows_noise(before: View, after: View) -> bool:
    """Whether much of the picture differs, but too slightly to see."""
    step = cv2.absdiff(before.pixels[::9, ::9], after.pixels[::9, ::9])
    slight = np.count_nonzero((step > 0) & (step < 8))
    return bool(slight > _NOISY * step.size and np.count_nonzero(step > 16) < _CUT * step.size)


def _is_featureless(view: View) -> bool:
    return bool(cv2.meanStdDev(view.grid)[1].max() < _FEATURELESS)
