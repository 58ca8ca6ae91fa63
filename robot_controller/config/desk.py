from robot_controller.config.base import Section


class HourSettings(Section):
    """Opening hours."""


class MannerSettings(Section):
    """What the robot must not say."""
