"""Asks a running controller for its health, as Docker's health check and `doctor` do.

`python -m robot_controller.service.health [SETTINGS]` exits 0 if its dialogue loop is alive.
"""

import contextlib
import http.client
import json
import sys

from robot_controller.config.loading import load_settings
from robot_controller.config.web import WebSettings

_ON_LOOPBACK = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def is_alive(web: WebSettings) -> bool | None:
    """None if no controller answers there."""
    server = http.client.HTTPConnection(_ON_LOOPBACK.get(web.host, web.host), web.port, timeout=5)
    with (
        contextlib.suppress(OSError, ValueError, http.client.HTTPException),
        contextlib.closing(server),
    ):
        server.request("GET", "/healthz")
        match json.loads(server.getresponse().read(100_000)):
            case {"alive": bool(alive)}:
                return alive
    return None


if __name__ == "__main__":
    alive = is_alive(load_settings(*sys.argv[1:]).web)
    if not alive:
        sys.exit("/healthz does not answer." if alive is None else "The dialogue has stalled.")
