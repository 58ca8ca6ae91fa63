"""The old home of `race`, until the doctor imports it from `concurrency`."""

from robot_controller.concurrency import race

__all__ = ["race"]
