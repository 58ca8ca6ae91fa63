"""The vendor's Remote API client, made safe to await: no retries, no idle threads, no hangs."""

import asyncio
import contextlib
import math
from collections.abc import Coroutine
from functools import partial
from typing import Any

import swagger_client
import urllib3
from swagger_client.rest import ApiException, RESTClientObject

from robot_controller.concurrency import in_daemon_thread
from robot_controller.robots.furhat.connection import Patience, Refused, Unreachable


class _PoollessClient(swagger_client.ApiClient):  # type: ignore[misc]
    """Its parent starts a thread pool for calls of a kind that is never made here."""

    def __init__(self, url: str) -> None:
        self.configuration = swagger_client.Configuration()
        self.configuration.host = url
        self.rest_client = RESTClientObject(self.configuration, maxsize=16)
        # Otherwise a listen that times out is sent four times.
        self.rest_client.pool_manager.connection_pool_kw["retries"] = False
        self.default_headers: dict[str, str] = {}
        self.cookie = None

    def __del__(self) -> None:
        pass


class RemoteLink:
    """Makes requests, each in a thread of its own, and owns those that outlast their callers."""

    def __init__(self, address: str, port: int, patience: Patience) -> None:
        self.patience = patience
        self._url = f"http://{address}:{port}"
        self._api = swagger_client.FurhatApi(_PoollessClient(self._url))
        self._started: set[asyncio.Task[Any]] = set()

    async def call(self, name: str, /, timeout: float | None = None, **parameters: Any) -> Any:
        """Call the client's `furhat_<name>`. If cancelled, the request still runs its course."""
        # The client ignores a timeout that is not a whole number.
        seconds = math.ceil(timeout or self.patience.answer)
        method = getattr(self._api, f"furhat_{name}")
        try:
            return await in_daemon_thread(partial(method, _request_timeout=seconds, **parameters))
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise Unreachable("The Remote API does not answer.", error) from None
        except (ApiException, ValueError, TypeError):
            raise Refused(f"The robot did not carry out {name}.") from None

    async def status(
        self, name: str, /, timeout: float | None = None, **parameters: Any
    ) -> tuple[bool, str]:
        """Make a call that answers with its success and a message."""
        status = await self.call(name, timeout, **parameters) or swagger_client.Status()
        return status.success is not False, status.message or ""

    async def order(self, name: str, /, timeout: float | None = None, **parameters: Any) -> None:
        success, _ = await self.status(name, timeout, **parameters)
        if not success:
            raise Refused(f"The robot did not carry out {name}.")

    async def tell(self, name: str) -> None:
        """Make a call whose answer does not matter: a robot may object to a needless stop."""
        with contextlib.suppress(Refused):
            await self.call(name)

    def start(self, request: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Begin a blocking request that can be followed after its caller has given up on it."""

        def finished(task: asyncio.Task[Any]) -> None:
            self._started.discard(task)
            if not task.cancelled():
                task.exception()  # `watch` notices a lost robot; nobody else may be waiting

        task = asyncio.create_task(request)
        self._started.add(task)
        task.add_done_callback(finished)
        return task

    async def stop(self, request: asyncio.Task[Any] | None, name: str) -> None:
        """Each request has its own socket, so a stop can overtake the one it is meant for."""
        for _ in range(3):
            await self.tell(name)
            if await ends_within(request, 0.05):
                return

    async def aclose(self) -> None:
        for request in self._started:
            request.cancel()
        # The manager's `clear` would leave the sockets open until the next full collection.
        self._api.api_client.rest_client.pool_manager.connection_from_url(self._url).close()
        await asyncio.gather(*self._started, return_exceptions=True)


async def ends_within(request: asyncio.Task[Any] | None, seconds: float) -> bool:
    if request is not None and not request.done():
        await asyncio.wait([request], timeout=max(seconds, 0))
    return request is None or request.done()
