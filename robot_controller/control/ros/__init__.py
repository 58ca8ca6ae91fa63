"""A camera, speech, status and commands through ROS 2, without a ROS installation."""

from robot_controller.errors import UsageError

try:
    from robot_controller.control.ros.bridge import RosBridge
except ModuleNotFoundError as error:
    if not str(error.name).startswith("cyclonedds"):
        raise
    raise UsageError(
        'ros.enabled needs an extra. In the project\'s folder, run: pip install ".[ros]"'
    ) from None

__all__ = ["RosBridge"]
