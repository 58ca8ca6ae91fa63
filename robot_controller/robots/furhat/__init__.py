"""The Furhat robot, over its Realtime API or its Remote API."""

from robot_controller.robots.furhat.robot import Furhat

__all__ = ["Furhat"]
