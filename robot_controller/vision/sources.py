"""Webcams, streams, video files and still images, each as a `Camera`."""

import asyncio
import re
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
from PIL import UnidentifiedImageError

from robot_controller.attachments.pictures import to_picture
from robot_controller.errors import UsageError
from robot_controller.vision.capture import Capture, Grabs, in_real_time, live, opened
from robot_controller.vision.images import BadFrame, Pixels, opened_image, pixels_of

_STILL_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF")
_MAX_WEBCAM_INDEX = 99  # OpenCV reads the hundreds as the number of a back end
_ONE_THREAD = (cv2.CAP_PROP_N_THREADS, 1)  # each further thread holds a frame back
_TIMEOUTS = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 8000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 4000)


@dataclass(frozen=True)
class Source:
    """A camera that the settings name. Its name is safe to show."""

    kind: Literal["webcam", "stream", "video", "image"]
    name: str
    frames: Callable[[], AsyncGenerator[Pixels, None]]

    def __str__(self) -> str:
        return self.name


def open_source(source: str) -> Source:
    """A webcam's index, a stream URL, or a video or image file, which is checked at once.

    Devices and streams open only when their frames are read. Raises `UsageError`.
    """
    if source.isdecimal():
        if (index := int(source)) > _MAX_WEBCAM_INDEX:
            raise UsageError(f"There is no webcam {index}. The first one is 0, the next 1.")
        return _webcam(index, cv2.CAP_ANY)
    if "://" in source:
        return _stream(source)
    path = Path(source)
    try:
        if not path.is_char_device():
            return _image(path)
    except OSError as error:
        raise UsageError(
            f"Cannot read the video or image {path}: {error.strerror}. Check the path."
        ) from None
    except BadFrame as error:
        if isinstance(error.__cause__, UnidentifiedImageError):
            return _video(path)
        raise UsageError(f"The picture {path} is {error}. Use another file.") from None
    # Links under /dev/v4l/by-id keep their names when the indexes change.
    if not re.fullmatch(r"video\d+", path.resolve().name):
        raise UsageError(f"{path} is not a webcam. Give a webcam's index, such as 0.")
    return _webcam(str(path), cv2.CAP_V4L2)


def _webcam(device: int | str, back_end: int) -> Source:
    def grabs(stop: threading.Event) -> Grabs:
        with opened(device, back_end) as capture:
            yield from live(capture, stop)

    name = f"webcam {device}"
    fault = (
        f"No picture from {name}. Plug it in, close other programs that use it, "
        "and check that this user may use the camera."
    )
    return Source("webcam", name, Capture(grabs, fault).frames)


def _stream(url: str) -> Source:
    def grabs(stop: threading.Event) -> Grabs:
        with opened(url, cv2.CAP_FFMPEG, _TIMEOUTS + _ONE_THREAD) as capture:
            is_recording = capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0
            yield from (in_real_time if is_recording else live)(capture, stop)

    # Only the host is named: cameras also take passwords in the path and the query.
    host = re.fullmatch(r"\w+://(?:[^/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d+)?([/?#][^@]*)?", url)
    name = f"the stream at {host[1]}{host[2] or ''}" if host else "the stream"
    fault = f"No picture from {name}. Check that the camera is on, and its address and password."
    return Source("stream", name, Capture(grabs, fault).frames)


def _video(path: Path) -> Source:
    """It is played in real time, and looped."""

    @contextmanager
    def from_the_start() -> Generator[cv2.VideoCapture, None, None]:
        # Given a name, FFmpeg would read protocols, patterns and formats into it.
        with path.open("rb") as file, opened(file, cv2.CAP_FFMPEG, _ONE_THREAD) as capture:
            yield capture

    def grabs(stop: threading.Event) -> Grabs:
        while not stop.is_set():
            with from_the_start() as capture:
                if not capture.isOpened():
                    return
                yield from in_real_time(capture, stop)

    with from_the_start() as capture:
        if not capture.grab():
            raise UsageError(
                f"{path} is not a video or an image that can be read. "
                "Save it as MP4 (H.264), JPEG or PNG."
            ) from None
    fault = f"Cannot play {path} any more. Check that the file is still there."
    return Source("video", f"the video {path.name}", Capture(grabs, fault).frames)


def _image(path: Path) -> Source:
    with path.open("rb") as file, opened_image(file, _STILL_FORMATS) as image:
        picture = to_picture(image, quality=95)
    pixels = pixels_of(picture.jpeg, picture.width)

    async def frames() -> AsyncGenerator[Pixels, None]:
        while True:
            yield pixels
            await asyncio.sleep(0.1)

    return Source("image", f"the image {path.name}", frames)
