"""HTTP to one OpenAI-compatible server."""

import asyncio
import contextlib
import ipaddress
import json
import os
import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import Any
from urllib.parse import quote

import httpx2
from pydantic import SecretStr

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.base import read_api_key
from robot_controller.config.model import ModelSettings
from robot_controller.errors import UsageError
from robot_controller.models.base import ModelError
from robot_controller.models.openai import errors
from robot_controller.models.openai.rate_limits import RateLimits

DONE = object()
"""The last event of a stream that the server called complete."""
_CLOSED = object()

_WARM_CONNECTIONS = 4
_REFRESH_SECONDS = 45.0
_CONNECT_SECONDS = 5.0
_RUN_OUT_SECONDS = 3.0
_OPENAI_HEADERS = {"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"}


class Client:
    """One pool of connections, which takes and gives plain data while `run` runs.

    A refusal is raised as `HttpError`, and any other failure as `ModelError`.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._base = url_of(settings, "")
        self._settings, self._key = settings, key_for(settings)
        self._http: httpx2.AsyncClient
        self._started = asyncio.Event()
        self._readers: set[asyncio.Task[None]] = set()
        self._abandoned: set[asyncio.Task[None]] = set()
        self.rate_limits = RateLimits()

    async def run(self) -> None:
        """Keep connections to a hosted server open, since each takes round trips to make."""
        self._http = await in_daemon_thread(self._open)  # loading the authorities is slow
        self._started.set()
        try:
            while True:
                if self._settings.is_hosted and not self._readers:
                    await asyncio.gather(*(self._touch() for _ in range(_WARM_CONNECTIONS)))
                await asyncio.sleep(_REFRESH_SECONDS)
        finally:
            self._started.clear()
            self.hang_up()
            await asyncio.gather(*self._abandoned, return_exceptions=True)
            await self._http.aclose()

    async def ask(self, path: str, body: object = None, *, seconds: float = 10.0) -> Any:
        """POST the body, or GET if there is none. A path that starts with `../` leaves `/v1`."""
        with self._explained():
            async with asyncio.timeout(seconds):
                await self._started.wait()
                return self._whole(await self._http.send(self._request(path, body)))

    async def result(self, path: str, given: object, *, seconds: float) -> Any:
        """What the model makes of an input, in one piece. A refusal too is a `ModelError`."""
        body = {"model": self._settings.name, "input": given}
        try:
            return await self.ask(path, body, seconds=seconds)
        except errors.HttpError as error:
            raise errors.explain(self._settings, error) from None

    async def look_up(self) -> Any:
        """What a hosted server says of the model. It costs no tokens."""
        return await self.ask("models/" + quote(self._settings.name, safe=""))

    async def events(
        self, path: str, body: object, *, tokens: int, run_out: bool
    ) -> AsyncGenerator[Any, None]:
        """The events of a streamed answer to a request of about so many `tokens`.

        Closing a stream costs its connection. With `run_out`, a request that has been sent is
        left to end in the background instead.
        """
        await self._started.wait()
        sent = whole = False

        async def note_progress(step: str, _: object) -> None:
            nonlocal sent
            sent |= step.endswith("receive_response_headers.started")

        request = self._request(path, body)
        if run_out:
            request.extensions["trace"] = note_progress
        self.rate_limits.count(tokens)
        queue: asyncio.Queue[Any] = asyncio.Queue(1000)
        reader = asyncio.create_task(self._read(request, queue.put))
        self._readers.add(reader)
        reader.add_done_callback(self._readers.discard)
        try:
            while (event := await queue.get()) is not _CLOSED:
                if isinstance(event, Exception):
                    raise event
                whole = event is DONE
                yield event
        finally:
            self._abandon(reader, run_out=sent or whole)

    def hang_up(self) -> None:
        """Close the streams that were left to run out."""
        for reader in self._abandoned:
            reader.cancel()

    def _abandon(self, reader: asyncio.Task[None], *, run_out: bool) -> None:
        self._abandoned.add(reader)
        reader.add_done_callback(self._abandoned.discard)
        if run_out and self._started.is_set():
            timer = reader.get_loop().call_later(_RUN_OUT_SECONDS, reader.cancel)
            reader.add_done_callback(lambda _: timer.cancel())
        else:
            reader.cancel()

    async def _read(self, request: httpx2.Request, put: Callable[[Any], Awaitable[None]]) -> None:
        try:
            with self._explained():
                response = await self._http.send(request, stream=True)
                async with contextlib.aclosing(response):
                    self.rate_limits.learn(response.status_code, response.headers)
                    await self._read_events(response, put)
        except Exception as error:
            await put(error)
        else:
            await put(_CLOSED)

    async def _read_events(
        self, response: httpx2.Response, put: Callable[[Any], Awaitable[None]]
    ) -> None:
        is_stream = "event-stream" in response.headers.get("Content-Type", "")
        if not (response.is_success and is_stream):
            await response.aread()
            if not response.is_success or not response.content.lstrip().startswith(b"data:"):
                await put(self._whole(response))
                return await put(DONE)
            response.headers["Content-Type"] = "text/event-stream"
        async for event in httpx2.EventSource(response):
            if event.data.startswith("[DONE]"):
                await put(DONE)
            elif event.data:
                await put(json.loads(event.data))
        return None

    def _whole(self, response: httpx2.Response) -> Any:
        try:
            body = response.json()
        except ValueError:
            body = response.text
        has_error = not isinstance(body, dict) or body.get("error")
        if has_error or not response.is_success:
            said = json.dumps(body, ensure_ascii=False) if isinstance(body, dict | list) else body
            said = str(said).replace(self._key, "[the key]") if self._key else str(said)
            raise errors.HttpError(response.status_code, said, response.headers.get("Retry-After"))
        return body

    async def _touch(self) -> None:
        with contextlib.suppress(ModelError, errors.HttpError):
            await self.look_up()

    def _request(self, path: str, body: object) -> httpx2.Request:
        url = url_of(self._settings, path)
        if body is None:
            return self._http.build_request("GET", url)
        # Half of a surrogate pair, which servers refuse, becomes a question mark.
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        headers = {"Content-Type": "application/json"}
        return self._http.build_request("POST", url, content=content, headers=headers)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, OSError) as error:
            raise errors.unreachable(self._settings, error) from None
        except ValueError:
            raise errors.malformed(self._settings) from None

    def _open(self) -> httpx2.AsyncClient:
        # vLLM and llama-server hang up after 5 s, and a request sent just then would be lost.
        expiry = 2 * _REFRESH_SECONDS if self._settings.is_hosted else 4.0
        try:
            return httpx2.AsyncClient(
                headers={"User-Agent": "robot-controller"} | headers_for(self._settings, self._key),
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx2.Limits(max_keepalive_connections=16, keepalive_expiry=expiry),
                verify=httpx2.create_ssl_context()
                if self._base.scheme == "https"
                else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                trust_env=not is_loopback(self._base.host),
            )
        except (ImportError, ValueError, OSError):
            raise UsageError(
                f"Cannot set up a connection to {self._settings.label}. Check the variables "
                "HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE. A SOCKS proxy needs: pip install socksio"
            ) from None


def url_of(settings: ModelSettings, path: str) -> httpx2.URL:
    """The address of an endpoint. A query in `base_url`, such as Azure's, stays."""
    if not settings.base_url:
        raise UsageError(
            f'provider = "{settings.provider}" needs a base_url, '
            'such as "http://127.0.0.1:8081/v1".'
        )
    base = httpx2.URL(settings.base_url)
    folder = base.raw_path.partition(b"?")[0].decode().rstrip("/")
    return base.copy_with(path=f"{folder}/{path}")


def headers_for(settings: ModelSettings, key: str | None) -> dict[str, str]:
    """The key and, for OpenAI alone, the variables that its own clients read."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if settings.is_openai_itself:
        headers |= {name: os.getenv(variable, "") for variable, name in _OPENAI_HEADERS.items()}
        lines = (line.partition(":") for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n"))
        headers |= {name.strip(): value.strip() for name, _, value in lines}
    return {name: value for name, value in headers.items() if value}


def key_for(settings: ModelSettings) -> str | None:
    """Raises `UsageError` if it is malformed, or missing for OpenAI."""
    key = read_api_key(settings.api_key, settings.api_key_file)
    if settings.api_key is None and not key and settings.is_openai_itself:
        key = read_api_key(SecretStr(os.getenv("OPENAI_API_KEY", "")), None, "OPENAI_API_KEY")
    if not key and settings.is_openai_itself:
        raise UsageError(
            "There is no API key for OpenAI. Set OPENAI_API_KEY, or api_key_file under [model]. "
            'To run without an account, set provider = "embedded" there, or the base_url of a '
            "local server."
        )
    return key


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
