"""Warm connections to one server. Importing this module is slow, so is done off the loop."""

import asyncio
import contextlib
import ipaddress
import math
import ssl
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2
import openai

from robot_controller.concurrency import now, wait_at_most
from robot_controller.config.model import ModelSettings
from robot_controller.models import rejections
from robot_controller.models.base import ModelError

_LINES = 3  # a reply, a summary and a spare
_REFRESH_SECONDS = 45.0
_CONNECT_SECONDS = 5.0
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length"}


@dataclass
class _Line:
    """A client with a pool of its own, so that reconnecting one ties up none of the others."""

    client: openai.AsyncOpenAI
    users: int = 0
    connected: bool = False
    refresh_at: float = -math.inf


class Connections:
    def __init__(self, settings: ModelSettings, key: str | None) -> None:
        self._settings, self._key = settings, key
        # The client would append its paths to a query, such as Azure's `?api-version=`.
        url = httpx2.URL(settings.base_url)
        # Loading the authorities is slow, and plain HTTP needs none.
        secure = url.scheme == "https"
        tls = httpx2.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # These servers hang up after 5 s, and a request sent just then would be lost.
        expiry = 4.0 if settings.kind in ("vllm", "llama-server") else 2 * _REFRESH_SECONDS
        self._lines = [
            _Line(
                openai.AsyncOpenAI(
                    base_url=url.copy_with(query=None),
                    default_query=dict(url.params),
                    api_key=key or "unused",
                    max_retries=0,
                    timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                    http_client=openai.DefaultAsyncHttpx2Client(
                        verify=tls,
                        limits=httpx2.Limits(max_keepalive_connections=1, keepalive_expiry=expiry),
                        trust_env=not _is_loopback(settings.base_url),
                        follow_redirects=False,
                        event_hooks={"request": [self._withhold_openai_headers]},
                    ),
                )
            )
            for _ in range(_LINES)
        ]
        self._line_lost = asyncio.Event()

    async def _withhold_openai_headers(self, request: httpx2.Request) -> None:
        """The client fills headers from several `OPENAI_` variables, whatever the host."""
        if self._settings.is_openai_itself:
            return
        from_url = {"authorization"} if request.url.userinfo else set()
        for name in set(request.headers) - _PLAIN_HEADERS - from_url:
            del request.headers[name]
        request.headers["User-Agent"] = "robot-controller"
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    async def run(self) -> None:
        """Reconnect after each cancelled stream, and keep idle connections open, for no tokens."""
        try:
            while True:
                self._line_lost.clear()
                for line in self._lines:
                    if not line.users and line.refresh_at <= now():
                        with contextlib.suppress(ModelError, rejections.HttpError):
                            await self._look_up(line)
                await wait_at_most(self._line_lost, _REFRESH_SECONDS / 4)
        finally:
            for line in self._lines:
                await line.client.close()

    async def look_up(self) -> object:
        """What the server says about the model."""
        return await self._look_up(self._best_line())

    async def _look_up(self, line: _Line) -> object:
        path = "/models/" + quote(self._settings.name, safe="")
        try:
            with self._using(line):
                async with asyncio.timeout(2 * _CONNECT_SECONDS):
                    return await line.client.get(path, cast_to=object)
        finally:
            line.refresh_at = now() + _REFRESH_SECONDS

    async def chunks(self, body: dict[str, Any]) -> AsyncGenerator[Any, None]:
        """Plain data both ways: the client's typed methods cost the loop tens of milliseconds."""
        with self._using(line := self._best_line()):
            stream = await line.client.post(
                "/chat/completions",
                body=body,
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with stream:
                while (chunk := await anext(stream, None)) is not None:
                    yield chunk

    def _best_line(self) -> _Line:
        return min(self._lines, key=lambda line: (line.users, not line.connected))

    @contextlib.contextmanager
    def _using(self, line: _Line) -> Iterator[None]:
        line.users += 1
        connected = False
        try:
            yield
            connected = True
        except openai.APIStatusError as error:
            connected = True
            retry_after = error.response.headers.get("Retry-After")
            raise rejections.HttpError(error.status_code, error.body, retry_after) from None
        except (openai.APIConnectionError, httpx2.HTTPError, OSError):
            raise rejections.unreachable(self._settings) from None
        except openai.APIError as error:
            raise rejections.explain(self._settings, None, error.body) from None
        except ValueError:
            raise rejections.malformed(self._settings) from None
        finally:
            line.users -= 1
            line.connected = connected
            line.refresh_at = now() + _REFRESH_SECONDS if connected else -math.inf
            if not connected:
                self._line_lost.set()


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
