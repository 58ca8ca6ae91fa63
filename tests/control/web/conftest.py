import contextlib
from types import SimpleNamespace

import aiohttp
import pytest

from robot_controller.config.loading import load_settings
from robot_controller.control.web.server import WebServer
from robot_controller.events import EventBus, Notice, StatusChanged
from tests.support.browser import browser_page
from tests.support.running import free_port, running


class Site:
    """A web server with stand-ins for the controller, and a client."""

    def __init__(self, http, roster=None, sections=None, **web):
        self.http, self.bus = http, EventBus()
        self.commands, self.refusal, self.view, self.alive = [], None, None, True
        self.settings = load_settings(web={"port": free_port()} | web, **sections or {})
        metrics = SimpleNamespace(render=lambda: (b"turns 3\n", "text/plain; version=0.0.4"))
        self.server = WebServer(
            self.settings, self.bus, self._send, self._preview, metrics, lambda: self.alive, roster
        )
        self.root = f"http://127.0.0.1:{self.settings.web.port}"

    async def _send(self, command, origin):
        if self.refusal:
            raise self.refusal
        self.commands.append((command, origin))

    async def _preview(self):
        return self.view

    async def ask(self, path, method="GET", **options):
        """The status and body. A path without a leading slash is under the link."""
        url = (self.root if path.startswith("/") else self.server.link) + path
        async with self.http.request(method, url, allow_redirects=False, **options) as response:
            return response.status, await response.read()

    def connect(self, **options):
        return self.http.ws_connect(self.server.link + "events", max_msg_size=0, **options)

    async def publish(self, *events):
        """Returns once the server has taken them."""
        async with self.connect() as socket:
            await socket.receive_json()
            for event in (*events, Notice("taken", subject="")):
                self.bus.publish(event)
            while "taken" not in [each.get("text") for each in await socket.receive_json()]:
                pass

    def status(self, state, **fields):
        usual = {"mode": "automatic", "microphone": "automatic", "language": "en-US"}
        self.bus.publish(StatusChanged(state, **usual | fields))

    async def so_far(self):
        async with self.connect() as socket:
            return [each for each in await socket.receive_json() if each.get("text") != "taken"]


@pytest.fixture
async def start_site(no_leaked_tasks):
    async with aiohttp.ClientSession() as http:

        @contextlib.asynccontextmanager
        async def start(*, wait=True, prepare=lambda server: None, **web):
            site = Site(http, **web)
            prepare(site.server)
            async with running(site.server.run()):
                if wait:
                    await site.server.listening.wait()
                yield site

        yield start


@pytest.fixture
def open_page(start_site):
    """The page in a browser, for events that a test publishes itself."""

    @contextlib.asynccontextmanager
    async def open_page(browser=None, **options):
        async with start_site(**options) as site, browser_page(**browser or {}) as page:
            site.status("idle")
            await page.goto(site.server.link)
            await page.get_by_text("Idle", exact=True).wait_for()
            yield site, page

    return open_page
