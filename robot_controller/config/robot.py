from typing import Literal

from pydantic import SecretStr

from robot_controller.config.base import FilePath, Port, Section


class RobotSettings(Section):
    """Which robot to drive."""

    api: Literal["auto", "realtime", "remote", "console"] = "auto"
    """`auto` tries the Realtime API, then the Remote API. `console` is the terminal."""
    host: str = "127.0.0.1"
    """The robot's name or address."""
    realtime_port: Port = 9000
    """The Realtime API's port."""
    remote_port: Port = 54321
    """The Remote API's port."""
    feed_port: Port = 3000
    """The port of the ZeroMQ camera feed, used with the Remote API."""
    key: SecretStr | None = None
    """The Realtime API's key, if the robot asks for one."""
    key_file: FilePath | None = None
    """A file that holds that key."""
