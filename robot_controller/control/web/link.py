"""The console's secret link, and how it reaches the operator without passing through a log."""

import contextlib
import re
import secrets
import socket
import sys
from pathlib import Path

from yarl import URL

from robot_controller.atomic import replacing
from robot_controller.config.base import read_text_file
from robot_controller.config.web import TOKEN, WebSettings
from robot_controller.errors import UsageError
from robot_controller.state import state_folder


class Link:
    """The token is part of the path. A cookie would also go to every other port of the host."""

    def __init__(self, settings: WebSettings) -> None:
        self.file = None if sys.stderr and sys.stderr.isatty() else _file_for(settings)
        """Where it is kept when there is no terminal to print it on."""
        self.token = (
            settings.token.get_secret_value()
            if settings.token
            else self._kept_token() or secrets.token_urlsafe(24)
        )
        everywhere = settings.host in ("", "0.0.0.0", "::")
        host = socket.gethostname() if everywhere else settings.host
        try:
            self.site = URL.build(scheme="http", host=host, port=settings.port)
        except ValueError:
            raise UsageError(
                "web.host should be an address such as 127.0.0.1, without http:// or a port."
            ) from None
        self.url = f"{self.site}/console/{self.token}/"

    def _kept_token(self) -> str | None:
        """The last run's, so that open consoles find a restarted service again."""
        with contextlib.suppress(UsageError):
            if self.file and (kept := re.search(f"/console/({TOKEN})/", read_text_file(self.file))):
                return kept[1]
        return None

    def hand_over(self) -> None:
        """Print it or write its file. Raises `OSError`."""
        if self.file is None:
            # In one write, or a log line from another thread could run on from the link.
            sys.stderr.write(f"Web console: {self.url}\n")
            return
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.file) as file:
            print(self.url, file=file)


def _file_for(settings: WebSettings) -> Path:
    address = re.sub(r"[^\w.]", "-", f"{settings.host}:{settings.port}")
    return state_folder() / f"console-{address}.txt"
