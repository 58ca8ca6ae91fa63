"""The way for a program to open a single connection to a Furhat, without retries."""

from robot_controller.robots.furhat.apis import open_connection

__all__ = ["open_connection"]
