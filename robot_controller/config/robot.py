import ipaddress
import re
from typing import Literal

from pydantic import SecretStr, field_validator

from robot_controller.config.base import FilePath, Port, Section, read_secret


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
    audio_port: Port = 3001
    """The port of the ZeroMQ audio feed, used with the Remote API when sound is recorded."""
    key: SecretStr | None = None
    """The Realtime API's key, if the robot asks for one."""
    key_file: FilePath | None = None
    """A file that holds that key. It is read when `key` is not set."""

    @field_validator("host")
    @classmethod
    def _is_bare_host(cls, host: str) -> str:
        if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host, re.ASCII):
            try:
                ipaddress.IPv6Address(host)
            except ValueError:
                raise ValueError(
                    "write only the name or address, such as 192.168.1.20, without a scheme or port"
                ) from None
        return host

    def read_key(self) -> str | None:
        return read_secret(self.key, self.key_file, "the robot's Realtime API key")
