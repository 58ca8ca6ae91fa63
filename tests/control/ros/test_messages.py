"""What needs no network."""

import random
import subprocess
import sys

import cv2
import numpy as np
import pytest

from robot_controller.config.loading import load_settings
from robot_controller.control.ros import RosBridge
from robot_controller.control.ros.camera import frame_of
from robot_controller.control.ros.messages import (
    CompressedImage,
    Header,
    Image,
    LiveSpeech,
    Time,
    announced,
)
from robot_controller.control.topics import RETAINED_TOPICS, TOPICS, TRANSCRIPT_TOPICS, messages_for
from robot_controller.errors import UsageError
from robot_controller.vision.images import BadFrame
from tests.support.sample_events import VISIT

HEADER = Header(Time(0, 0), "camera")
RED = (0, 0, 255)


def image(encoding, *rows):
    """Eight pixels square, with these rows' bytes repeated, and padding after each row."""
    lines = [bytes(row * 4) + b"pad" for row in rows] * (8 // len(rows))
    return Image(HEADER, 8, 8, encoding, 0, len(lines[0]), b"".join(lines))


@pytest.mark.parametrize(
    "message",
    [
        image("bgr8", [0, 0, 255] * 2),
        image("rgb8", [255, 0, 0] * 2),
        image("bgra8", [0, 0, 255, 255] * 2),
        image("rgba8", [255, 0, 0, 255] * 2),
        image("yuv422", [90, 81, 240, 81]),
        image("yuv422_yuy2", [81, 90, 81, 240]),
        image("bayer_rggb8", [255, 0], [0, 0]),
        image("bayer_grbg8", [0, 255], [0, 0]),
        image("bayer_gbrg8", [0, 0], [255, 0]),
        image("bayer_bggr8", [0, 0], [0, 255]),
        CompressedImage(
            HEADER, "png", cv2.imencode(".png", np.full((8, 8, 3), RED, np.uint8))[1].tobytes()
        ),
    ],
    ids=lambda message: getattr(message, "encoding", "png"),
)
def test_red_is_red_in_each_encoding(message):
    pixels = frame_of(message)
    assert pixels.shape == (8, 8, 3) and np.allclose(pixels, RED, atol=3)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (image("32FC1", [0] * 8), "32FC1"),
        (image("rgb8", [0, 0]), "size"),
        (Image(HEADER, 2**31, 2**31, "rgb8", 0, 3, b"abc"), "size"),
        (CompressedImage(HEADER, "h264", b"\0\0\0\1"), "damaged"),
    ],
    ids=range(4),
)
def test_a_frame_that_cannot_be_used_says_why(message, words):
    with pytest.raises(BadFrame, match=words):
        frame_of(message)


@pytest.mark.parametrize("padding", [b"", b"\0\0\0"])
def test_a_raw_frame_of_any_size_is_read_whole(padding):
    for size in (0, *range(4020, 4100), 1920 * 1080):
        sent = Image(HEADER, 1, size, "mono8", 0, size, random.Random(size).randbytes(size))
        assert announced(Image).deserialize(sent.serialize() + padding) == sent


def test_speech_from_an_older_release_of_its_message_is_read():
    older = LiveSpeech(HEADER, "", "Hello.", 0.5)
    assert announced(LiveSpeech).deserialize(older.serialize()) == older


def test_every_topic_is_known_before_its_first_message():
    used = {each.topic for event in VISIT for each in messages_for(event, transcripts=True)}
    assert used - {*RETAINED_TOPICS} == {*TOPICS, *TRANSCRIPT_TOPICS}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"camera": "/camera/image_raw"}, "enabled = true"),
        ({"enabled": True, "namespace": "robot-controller"}, "underscores"),
        ({"enabled": True}, "ROS_DOMAIN_ID"),
    ],
)
def test_bad_settings_are_named(monkeypatch, keys, words):
    monkeypatch.setenv("ROS_DOMAIN_ID", "hall")
    with pytest.raises(UsageError, match=words):
        RosBridge(load_settings(ros=keys).ros, None, None)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['cyclonedds'] = None; import robot_controller.control.ros"
    assert b'".[ros]"' in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr
