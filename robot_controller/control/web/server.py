"""The web server: its routes, and its life from binding the port to the last console."""

import asyncio
import errno
import logging
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Protocol

from aiohttp import web
from aiohttp.http import HttpProcessingError

from robot_controller.attachments.limits import MAX_BYTES
from robot_controller.commands import Send
from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.settings import Settings
from robot_controller.control.web.commands import CommandRoutes
from robot_controller.control.web.feed import Feed
from robot_controller.control.web.guard import Guard
from robot_controller.control.web.link import Link
from robot_controller.control.web.participants import ParticipantRoutes, Roster
from robot_controller.errors import system_reason
from robot_controller.events import EventBus, Notice

STATIC = Path(__file__).with_name("static")
BIND_AGAIN_AFTER = 2.0
LANGUAGES = ("en-US", "sv-SE", "nl-NL", "de-DE", "fr-FR", "es-ES", "it-IT")

# aiohttp's report of a malformed request quotes it, token and all.
_log = logging.getLogger(__name__)
_log.addFilter(lambda log: not (log.exc_info and isinstance(log.exc_info[1], HttpProcessingError)))


class Rendering(Protocol):
    def render(self) -> tuple[bytes, str]:
        """A body and its content type."""


class WebServer:
    """Serves the console under its secret link, and `/healthz` and `/metrics` to anyone."""

    def __init__(
        self,
        settings: Settings,
        bus: EventBus,
        send: Send,
        preview: Callable[[], Awaitable[bytes | None]],
        metrics: Rendering,
        alive: Callable[[], bool],
        roster: Roster | None = None,
    ) -> None:
        self._settings = settings.web
        self._bus = bus
        self._preview = preview
        self._metrics = metrics
        self._alive = alive
        self._link = Link(settings.web)
        self._link_notice = Notice(f"The web console's link is in {self._link.file}")
        self._guard = Guard(settings.web, self._link.token)
        self._feed = Feed(
            {
                "conditions": list(settings.conditions),
                "languages": [*LANGUAGES, *settings.languages],
                **_prepared(settings),
                "prepared": {n: _prepared(settings.for_condition(n)) for n in settings.conditions},
                "requires_consent": settings.study.require_consent,
                "has_broker": settings.mqtt.host is not None,
                "has_roster": roster is not None,
                "loads_model": settings.model.provider == "embedded",
                "max_upload": MAX_BYTES,
            }
        )
        self._page = (STATIC / "index.html").read_text(encoding="utf-8")
        self.listening = asyncio.Event()
        """Set once the link works."""
        self._routes = [
            web.get("/", self._index),
            web.get("/events", self._feed.browsers.serve),
            web.get("/camera", self._camera),
            web.get("/pictures/{id}", self._picture),
            web.get("/prompts/{visit}/{turn}", self._prompt),
            files_in(STATIC, "/static"),
            *CommandRoutes(send, lambda: self._feed.visitor).routes,
            *(ParticipantRoutes(roster).routes if roster else ()),
        ]

    @property
    def link(self) -> str:
        """The console's address with its token. Keep it out of logs."""
        return self._link.url

    def one_time_link(self) -> str:
        """For a browser's command line, which the machine's other users can read."""
        return f"{self._link.site}{self._guard.invite()}"

    def extend(self, routes: Iterable[web.RouteDef], panel: str = "") -> None:
        """Before `run`, add routes under the link, and trusted HTML above the camera."""
        self._routes.extend(routes)
        self._page = self._page.replace("<!-- panels -->", f"{panel}<!-- panels -->")

    async def run(self) -> None:
        with self._bus.subscribe(capacity=10_000) as events:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._serve())
                try:
                    async for event in events:
                        if event is not self._link_notice:
                            self._feed.take(event)
                finally:
                    for event in events.drain():
                        self._feed.take(event)

    async def _serve(self) -> None:
        app = web.Application()
        self._guard.protect(app)
        app.add_routes([web.get("/healthz", self._health), web.get("/metrics", self._prometheus)])
        for route in self._routes:
            app.add_routes([web.route(route.method, "/console/{_}" + route.path, route.handler)])
        runner = web.AppRunner(app, access_log=None, logger=_log, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await self._bind(runner)
            await self._announce()
            self.listening.set()
            await asyncio.Future()
        finally:
            await runner.cleanup()

    async def _bind(self, runner: web.AppRunner) -> None:
        host, port = self._settings.host, self._settings.port
        while True:
            site = web.TCPSite(runner, host, port)
            try:
                return await site.start()
            except OSError as error:
                await site.stop()
                self._bus.report("web", False, _explain(error, host, port))
            await asyncio.sleep(BIND_AGAIN_AFTER)

    async def _announce(self) -> None:
        try:
            await in_daemon_thread(self._link.hand_over)
        except OSError as error:
            self._bus.report(
                "web",
                False,
                f"Cannot keep the console's link in {self._link.file}: {error.strerror}. "
                "Make that folder writable, or name another in STATE_DIRECTORY.",
            )
            return
        self._bus.report("web", True, f"Listening on {self._settings.host}:{self._settings.port}")
        if self._link.file:
            self._bus.publish(self._link_notice)

    async def _health(self, _request: web.Request) -> web.Response:
        alive = self._alive()
        # Anyone may ask, so the files and folders in use are not named.
        components = {
            name: {"ok": True} if health.ok else {"ok": False, "detail": health.detail}
            for name, health in self._bus.health.items()
        }
        return web.json_response(
            {"alive": alive, "components": components}, status=200 if alive else 503
        )

    async def _prometheus(self, _request: web.Request) -> web.Response:
        body, content_type = self._metrics.render()
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def _index(self, _request: web.Request) -> web.Response:
        return web.Response(text=self._page, content_type="text/html")

    async def _camera(self, _request: web.Request) -> web.Response:
        jpeg = await self._preview()
        return _found(jpeg, "image/jpeg") if jpeg else web.Response(status=204)

    async def _picture(self, request: web.Request) -> web.Response:
        return _found(self._feed.history.pictures.get(request.match_info["id"]), "image/jpeg")

    async def _prompt(self, request: web.Request) -> web.Response:
        prompt = self._feed.prompt(request.match_info["visit"], request.match_info["turn"])
        return _found(prompt, "application/json")


def files_in(folder: Path, prefix: str) -> web.RouteDef:
    """A route to the scripts, styles and drawings in a folder, and to nothing else."""

    async def serve(request: web.Request) -> web.FileResponse:
        return web.FileResponse(folder / request.match_info["name"])

    return web.get(prefix + r"/{name:[a-z-]+\.(?:js|css|svg)}", serve)


def _prepared(settings: Settings) -> dict[str, list[tuple[str, str]]]:
    """As pairs, since a browser would sort an object's numeric keys."""
    wizard = settings.wizard
    return {"lines": list(wizard.lines.items()), "gestures": list(wizard.gestures.items())}


def _found(body: bytes | None, content_type: str) -> web.Response:
    if body is None:
        raise web.HTTPNotFound(text="That is no longer kept.")
    return web.Response(body=body, content_type=content_type)


def _explain(error: OSError, host: str, port: int) -> str:
    if error.errno == errno.EADDRINUSE:
        cause = f"Port {port} is in use. Stop the program that has it, or set another web.port."
    else:
        reason = system_reason(error) or error
        cause = f"Cannot listen on {host}:{port}: {reason}. Check web.host and web.port."
    return f"{cause} Until then the robot carries on without the web console."
