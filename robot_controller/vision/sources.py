"""Webcams, streams, video files and still images, each as a `Camera`."""

import asyncio
import re
import threading
from collections.abc import AsyncGenerator, Generator
from contextlib import contextmanager
from pathlib import Path

import cv2
from PIL import UnidentifiedImageError

from robot_controller.attachments.pictures import to_picture
from robot_controller.errors import UsageError
from robot_controller.vision.base import Camera
from robot_controller.vision.capture import CaptureCamera, in_real_time, live, opened
from robot_controller.vision.images import BadFrame, Pixels, opened_image, pixels_of

_STILL_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF")
_MAX_WEBCAM_INDEX = 99  # OpenCV reads the hundreds as the number of a back end


def open_source(source: str) -> Camera:
    """A webcam's index, a stream URL, or a video or image file, which is checked at once.

    Devices and streams open only when their frames are read. `str()` of the result names it
    safely. Raises `UsageError`.
    """
    if source.isdecimal():
        return Webcam(int(source))
    if "://" in source:
        return Stream(source)
    path = Path(source)
    try:
        if path.is_char_device():
            return _webcam_at(path)
        with path.open("rb") as file, opened_image(file, _STILL_FORMATS) as image:
            picture = to_picture(image, quality=95)
        return StillImage(path, pixels_of(picture.jpeg, picture.width))
    except OSError as error:
        raise UsageError(
            f"Cannot read the video or image {path}: {error.strerror}. Check the path."
        ) from None
    except BadFrame as error:
        if not isinstance(error.__cause__, UnidentifiedImageError):
            raise UsageError(f"The picture {path} is {error}. Use another file.") from None
    return VideoFile(path)


def _webcam_at(device: Path) -> Camera:
    """Links under /dev/v4l/by-id keep their names when the indexes change."""
    if not re.fullmatch(r"video\d+", device.resolve().name):
        raise UsageError(f"{device} is not a webcam. Give a webcam's index, such as 0.")
    return Webcam(device)


class Webcam(CaptureCamera):
    def __init__(self, device: int | Path) -> None:
        if isinstance(device, int) and device > _MAX_WEBCAM_INDEX:
            raise UsageError(f"There is no webcam {device}. The first one is 0, the next 1.")
        self._device = device
        super().__init__(
            f"No picture from {self}. Plug it in, close other programs that use it, "
            "and check that this user may use the camera."
        )

    def __str__(self) -> str:
        return f"webcam {self._device}"

    def _grabs(self, stop: threading.Event) -> Generator[cv2.VideoCapture, None, None]:
        device = self._device
        arguments = (str(device), cv2.CAP_V4L2) if isinstance(device, Path) else (device,)
        with opened(*arguments) as capture:
            yield from live(capture, stop)


class Stream(CaptureCamera):
    _OPTIONS = (
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 8000),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, 4000),
        *(cv2.CAP_PROP_N_THREADS, 1),  # each further thread holds a frame back
    )

    def __init__(self, url: str) -> None:
        self._url = url
        super().__init__(
            f"No picture from {self}. Check that the camera is on, and its address and password."
        )

    def __str__(self) -> str:
        """Only the host: cameras also take passwords in the path and the query."""
        host = re.fullmatch(
            r"\w+://(?:[^/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d+)?([/?#][^@]*)?", self._url
        )
        return f"the stream at {host[1]}{host[2] or ''}" if host else "the stream"

    def _grabs(self, stop: threading.Event) -> Generator[cv2.VideoCapture, None, None]:
        with opened(self._url, cv2.CAP_FFMPEG, self._OPTIONS) as capture:
            is_recording = capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0
            yield from (in_real_time if is_recording else live)(capture, stop)


class VideoFile(CaptureCamera):
    """Played in real time, and looped."""

    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__(f"Cannot play {path} any more. Check that the file is still there.")
        with self._opened() as capture:
            if not capture.grab():
                raise UsageError(
                    f"{path} is not a video or an image that can be read. "
                    "Save it as MP4 (H.264), JPEG or PNG."
                )

    def __str__(self) -> str:
        return f"the video {self._path.name}"

    @contextmanager
    def _opened(self) -> Generator[cv2.VideoCapture, None, None]:
        # Given a name, FFmpeg would read protocols, patterns and formats into it.
        with (
            self._path.open("rb") as file,
            opened(file, cv2.CAP_FFMPEG, (cv2.CAP_PROP_N_THREADS, 1)) as capture,
        ):
            yield capture

    def _grabs(self, stop: threading.Event) -> Generator[cv2.VideoCapture, None, None]:
        while not stop.is_set():
            with self._opened() as capture:
                if not capture.isOpened():
                    return
                yield from in_real_time(capture, stop)


class StillImage:
    def __init__(self, path: Path, pixels: Pixels) -> None:
        self._path = path
        self._pixels = pixels

    def __str__(self) -> str:
        return f"the image {self._path.name}"

    async def frames(self) -> AsyncGenerator[Pixels, None]:
        while True:
            yield self._pixels
            await asyncio.sleep(0.1)
