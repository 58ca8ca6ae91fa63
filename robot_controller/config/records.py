from pathlib import Path

from robot_controller.config.base import FilePath, Section


class RecordSettings(Section):
    """What is kept of each visit."""

    enabled: bool = True
    """Whether to keep records at all."""
    dir: FilePath = Path("records")
    """Their folder."""
    frames: bool = False
    """Keep the pictures that replies saw."""
