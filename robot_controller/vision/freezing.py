"""Tells a frozen camera from one that is meant to repeat a picture."""

from collections import deque

import cv2
import numpy as np

from robot_controller.vision.difference import View

_EVIDENCE = 5
_AMONG = 20
"""So many, of so many recent frames, must have shown a sensor's noise."""
_NOISY = 0.02
_NOISY_STREAM = 0.15
_CUT = 0.1
"""Shares of the picture that differ slightly from noise, and greatly at a cut."""
_FEATURELESS = 4.0
_LONGEST_REPEAT = 0.5


class FreezeDetector:
    """A sensor never gives the same frame twice, so a noisy feed that starts to repeat is stuck.

    A feed that never had noise, cuts to a still picture, or goes blank is taken at its word. A
    stream's codec may rightly repeat a quiet scene, so there the noise has to be plainer.
    """

    def __init__(self, *, is_stream: bool = False) -> None:
        self._least_noise = _NOISY_STREAM if is_stream else _NOISY
        self._last: View | None = None
        self._repeated_for = 0.0
        self._noisy: deque[bool] = deque(maxlen=_AMONG)

    def is_stuck(self, view: View) -> bool:
        last = self._last
        if last is None or last.pixels.shape != view.pixels.shape:
            self._noisy.clear()
        elif cv2.norm(last.pixels, view.pixels, cv2.NORM_INF) == 0:
            self._repeated_for = view.at - last.at
            return sum(self._noisy) >= _EVIDENCE and not _is_featureless(view)
        else:
            step = cv2.absdiff(last.pixels[::9, ::9], view.pixels[::9, ::9])
            slight, great = float(np.mean((step > 0) & (step < 8))), float(np.mean(step > 16))
            self._noisy.append(slight > self._least_noise)
            if self._repeated_for >= _LONGEST_REPEAT or great > max(slight, _CUT):
                self._noisy.clear()
        self._last, self._repeated_for = view, 0.0
        return False


def _is_featureless(view: View) -> bool:
    return bool(cv2.meanStdDev(view.grid)[1].max() < _FEATURELESS)
