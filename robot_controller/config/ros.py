from robot_controller.config.base import Section


class RosSettings(Section):
    """ROS 2 topics."""

    enabled: bool = False
    """Whether to join a ROS 2 network."""
