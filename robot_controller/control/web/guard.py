"""Decides which requests reach the console, and what a browser may do with the answers."""

import ipaddress
import secrets
import socket

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from robot_controller.config.web import WebSettings

PUBLIC_PATHS = ("/healthz", "/metrics")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = (
    "The console needs its full link, which holds a token.\n\n"
    "robot-controller prints that link when it starts in a terminal. Otherwise it keeps the link "
    "in a private file, and its log gives that file's path.\n"
)


class Guard:
    """Lets in requests that hold the token and come from the console's own page."""

    def __init__(self, settings: WebSettings, token: str) -> None:
        self._token = token
        self._invitations: set[str] = set()
        machine = socket.gethostname()
        names = ("localhost", machine, f"{machine}.local", settings.host, *settings.names)
        self._names = {name.lower() for name in names}

    def protect(self, app: web.Application) -> None:
        app.middlewares.append(self._check)
        app.on_response_prepare.append(_add_headers)

    def invite(self) -> str:
        """A path that leads to the console once."""
        path = f"/open/{secrets.token_urlsafe(24)}"
        self._invitations.add(path)
        return path

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in PUBLIC_PATHS:
            return await handler(request)
        if not self._is_ours(request.host):
            raise web.HTTPForbidden(text="Unknown host name. If it is yours, add it to web.names.")
        own_origins = (None, f"http://{request.host}", f"https://{request.host}")
        if request.headers.get("Origin") not in own_origins:
            raise web.HTTPForbidden(text="Other sites may not use the console.")
        home = f"/console/{self._token}/"
        if request.path in self._invitations:
            self._invitations.remove(request.path)
            raise web.HTTPSeeOther(home)
        start = f"{request.path}/"[: len(home)].encode(errors="replace")
        if not secrets.compare_digest(start, home.encode()):
            raise web.HTTPUnauthorized(text=_NO_TOKEN)
        if not request.path.startswith(home):
            raise web.HTTPSeeOther(home)
        return await handler(request)

    def _is_ours(self, authority: str) -> bool:
        """Any address will do: a stranger's page can only be rebound to us under a name."""
        try:
            host = URL(f"//{authority}").host or ""
            return host in self._names or bool(ipaddress.ip_address(host))
        except ValueError:
            return False


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
