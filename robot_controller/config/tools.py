from robot_controller.config.base import Section


class ToolSettings(Section):
    """A tool that the model may use."""

    description: str = ""
    """What it is for, in words for the model."""
