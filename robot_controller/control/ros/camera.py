"""A `sensor_msgs` image topic as the camera."""

import contextlib
import functools
import io
from collections.abc import AsyncGenerator
from typing import cast

import cv2
import numpy as np

from robot_controller.concurrency import in_daemon_thread, now
from robot_controller.control.ros.messages import CompressedImage, Image
from robot_controller.control.ros.node import Node, Readers, RosError
from robot_controller.vision.images import BadFrame, Pixels, opened_image

_DISCOVERY_SECONDS = 4
_ENCODINGS: dict[str, tuple[int, int | None]] = {
    "bgr8": (3, None),
    "8UC3": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, cv2.COLOR_GRAY2BGR),
    "8UC1": (1, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerRGGB2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerBGGR2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGBRG2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGRBG2BGR),
}
"""The bytes of a pixel, and the conversion to blue, green and red."""


class RosCamera:
    """A camera that subscribes only while it is read, and decodes only the frames asked for."""

    def __init__(self, node: Node, topic: str) -> None:
        self._node, self._topic = node, topic
        self._kind = CompressedImage if topic.endswith("/compressed") else Image

    def __str__(self) -> str:
        return f"the ROS topic {self._topic}"

    async def frames(self) -> AsyncGenerator[bytes | Pixels, None]:
        # Reliable delivery first: without it, one lost datagram loses a whole frame.
        for reliable in (True, False):
            subscribe = functools.partial(
                self._node.readers, {self._topic: self._kind}, depth=1, reliable=reliable
            )
            with contextlib.closing(await in_daemon_thread(subscribe)) as readers:
                began = now()
                while not (reliable and readers.ask_too_much()):
                    frame = await in_daemon_thread(functools.partial(self._next_frame, readers))
                    if frame is not None:
                        yield frame
                    elif now() - began > _DISCOVERY_SECONDS and not readers.have_publishers():
                        raise RosError(
                            f"Nothing publishes {self._kind.__name__} messages on {self._topic} in "
                            f"ROS domain {self._node.domain}. Start the camera's node, or check "
                            "ros.camera and ros.domain."
                        )

    def _next_frame(self, readers: Readers) -> bytes | Pixels | None:
        taken = readers.take()
        try:
            return frame_of(taken[-1][1]) if taken else None
        except BadFrame as error:
            raise RosError(f"The picture on {self._topic} is {error}. Use another topic.") from None


def frame_of(message: Image | CompressedImage) -> bytes | Pixels:
    """A JPEG, or BGR pixels. Raises `BadFrame`."""
    if isinstance(message, CompressedImage):
        if message.data.startswith(b"\xff\xd8"):
            return message.data
        with opened_image(io.BytesIO(message.data), ("PNG", "TIFF")) as image:
            return np.ascontiguousarray(np.asarray(image.convert("RGB"))[..., ::-1])
    if message.encoding not in _ENCODINGS:
        raise BadFrame(f"encoded as {message.encoding[:20]!r}, not as 8-bit colour or grey")
    size, conversion = _ENCODINGS[message.encoding]
    try:
        rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)
        pixels = rows[:, : message.width * size].reshape(message.height, message.width, size)
        return pixels if conversion is None else cast(Pixels, cv2.cvtColor(pixels, conversion))
    except (ValueError, cv2.error):
        raise BadFrame("not of the size that it states") from None
