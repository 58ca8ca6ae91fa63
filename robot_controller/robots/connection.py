from robot_controller.robots.furhat.connection import Api

__all__ = ["Api"]
