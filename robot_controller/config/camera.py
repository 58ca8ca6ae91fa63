from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from robot_controller.config.base import FromFolder, Section


def is_file_source(source: str, _folder: Path | None = None) -> bool:
    return not (source in ("auto", "robot", "none") or source.isdecimal() or "://" in source)


class CameraSettings(Section):
    """Where pictures come from, and which of them are kept."""

    source: Annotated[str, FromFolder(is_file_source), Field(coerce_numbers_to_str=True)] = "auto"
    """`auto`, `robot`, `none`, a webcam's index, a video or image file, or a stream URL."""
    keyframes: Literal["change", "clock"] = "change"
    """Keep a frame when the scene changes, or one every `interval`."""
    interval: Annotated[float, Field(gt=0)] = 5.0
    """Seconds between keyframes taken by the clock."""
    width: Annotated[int, Field(ge=512, le=4096)] = 512
    """Pixels across the newest frame that the model sees. Frames are never enlarged."""
    timeout: Annotated[float, Field(ge=0.5)] = 2.0
    """Seconds without a new frame before the robot counts as blind. Raise it for a slow camera."""
