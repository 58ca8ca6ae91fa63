"""The `[web]` section."""

import re

from pydantic import SecretStr, field_validator

from robot_controller.config.base import Port, Section

TOKEN = r"[A-Za-z0-9_-]{20,200}"


class WebSettings(Section):
    """The web console, `/healthz` and `/metrics`."""

    enabled: bool = True
    """Whether to serve them."""
    host: str = "127.0.0.1"
    """The address to listen on. `0.0.0.0` lets a tablet in, over unencrypted HTTP."""
    port: Port = 8350
    """The port to listen on."""
    names: tuple[str, ...] = ()
    """Host names that browsers may use, besides addresses, `localhost` and this machine's name."""
    token: SecretStr | None = None
    """The secret in the console's link. By default a random one is made."""

    @field_validator("token")
    @classmethod
    def _fits_in_a_link(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not re.fullmatch(TOKEN, token.get_secret_value()):
            raise ValueError("should be 20 to 200 letters, digits, hyphens or underscores")
        return token
