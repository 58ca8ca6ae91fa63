from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from robot_controller.config.base import FilePath, Section


class RecordSettings(Section):
    """What is kept of each visit."""

    enabled: bool = True
    """Whether to keep records at all. A study's assignments are kept in `dir` regardless."""
    dir: FilePath = Path("records")
    """Their folder, by default beside the settings file. Several controllers may share it."""
    text: Literal["participants", "everyone", "nobody"] = "participants"
    """Whose words are kept. Other visits keep only timings and counts."""
    frames: bool = False
    """Keep the keyframes and attached pictures too, in the visits whose words are kept."""
    audio: bool = False
    """Record the robot's microphone and voice in participants' visits, if their words are kept."""
    anonymous_days: Annotated[float, Field(gt=0)] = 90.0
    """Delete the records of anonymous visits after this many days."""
    anonymous_megabytes: Annotated[float, Field(gt=0)] = 500.0
    """Delete the oldest of them while together they are larger than this."""
