import numpy as np
import pytest

from robot_controller.vision.difference import View
from robot_controller.vision.freezing import FreezeDetector

SCENE = np.random.default_rng(0).integers(20, 230, (9, 12, 3), np.uint8).repeat(20, 0).repeat(20, 1)


def denoised(index):
    """As from a camera that filters its noise: a little is left, in every other frame."""
    frame = SCENE.copy()
    frame[:9] += index // 2 % 2
    frame[-1, -1] = index
    return frame


def ends_stuck(frames, **options):
    detector = FreezeDetector(**options)
    views = (View.of(frame, index / 10) for index, frame in enumerate([*frames, frames[-1]]))
    return [detector.is_stuck(view) for view in views][-1]


@pytest.mark.parametrize("length", [14, 15, 40])
def test_a_camera_with_little_noise_is_seen_to_freeze(length):
    assert ends_stuck([denoised(index) for index in range(length)])


def test_a_streams_quiet_scene_and_a_cut_to_a_like_picture_are_not_frozen():
    frames, other = [denoised(index) for index in range(20)], SCENE.copy()
    other[:60] = 255 - other[:60]
    assert not ends_stuck(frames, is_stream=True)
    assert not ends_stuck([*frames, other])
