"""The way for a program to open a single connection to a Furhat, without retries."""

from robot_controller.robots.furhat.apis import API_NAMES, cannot_reach, open_connection

__all__ = ["API_NAMES", "cannot_reach", "open_connection"]
