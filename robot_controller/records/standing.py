"""The earlier name of `restart`, which `app` still imports."""

from robot_controller.records.restart import RestartFile as StandingFile

__all__ = ["StandingFile"]
