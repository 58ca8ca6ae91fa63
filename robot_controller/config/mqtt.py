from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from robot_controller.config.base import FilePath, Name, Port, Section


def _bare_host(host: str) -> str:
    if "/" in host or "@" in host or " " in host or host.count(":") == 1:
        raise ValueError("should be just a name or address; port and tls are keys of their own")
    return host


def _plain_topic(prefix: str) -> str:
    prefix = prefix.strip()
    if "+" in prefix or "#" in prefix or prefix.startswith("$") or "" in prefix.split("/"):
        raise ValueError("should be a topic such as robots/hall, without +, #, $ or an empty level")
    return prefix


class MqttSettings(Section):
    """Status, events and commands through an MQTT 5 broker."""

    host: Annotated[Name, AfterValidator(_bare_host)] | None = None
    """The broker. MQTT is off until this is set."""
    port: Port | None = None
    """Its port: by default 1883, or 8883 with TLS."""
    prefix: Annotated[Name, AfterValidator(_plain_topic)] = "robot-controller"
    """The start of every topic. Give each robot its own, such as `robots/hall`."""
    username: Name | None = None
    """The name to log in with."""
    password: SecretStr | None = None
    """That user's password."""
    password_file: FilePath | None = None
    """A file that holds the password. Spaces and line breaks around it are ignored."""
    tls: bool = False
    """Encrypt the connection and verify the broker. `ca_file` or `cert_file` also turns it on."""
    ca_file: FilePath | None = None
    """The authority (PEM) that signed the broker's certificate. By default, the system's."""
    cert_file: FilePath | None = None
    """A client certificate (PEM), for a broker that asks for one."""
    key_file: FilePath | None = None
    """That certificate's private key, without a passphrase, unless it is in `cert_file`."""
    keepalive: Annotated[int, Field(ge=5, le=3600)] = 15
    """Seconds between signs of life. After a power cut, `offline` appears within 1.5 times this."""
    transcripts: bool = False
    """Also publish what is said, and participants' ids."""
    commands: bool = False
    """Carry out commands from anyone whom the broker lets write to the command topic."""

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.tls or self.ca_file is not None or self.cert_file is not None

    @property
    def broker_port(self) -> int:
        return self.port or (8883 if self.uses_tls else 1883)
