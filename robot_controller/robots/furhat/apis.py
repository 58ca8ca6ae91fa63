"""The old home of `open_connection`, until the doctor's camera check has moved."""

from robot_controller.robots.connecting import open_connection

__all__ = ["open_connection"]
