from robot_controller.config.base import Port, Section


class WebSettings(Section):
    """The web console, `/healthz` and `/metrics`."""

    enabled: bool = True
    """Whether to serve them."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Port = 8080
    """The port to listen on."""
