"""The vendor's Remote API client, made safe to await: no retries, no idle threads, no hangs."""

import math
from functools import partial
from typing import Any

import swagger_client
import urllib3
from swagger_client.rest import ApiException, RESTClientObject

from robot_controller.concurrency import in_daemon_thread
from robot_controller.robots.connection import Patience, Refused, Unreachable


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
    def __init__(self, address: str, port: int, patience: Patience) -> None:
        self.patience = patience
        self._url = f"http://{address}:{port}"
        self._api = swagger_client.FurhatApi(_PoollessClient(self._url))

    async def call(self, name: str, /, timeout: float | None = None, **parameters: Any) -> Any:
        """Call the client's `furhat_<name>`. If cancelled, the request still runs its course."""
        # The client ignores a timeout that is not a whole number.
        seconds = math.ceil(timeout or self.patience.answer)
        method = getattr(self._api, f"furhat_{name}")
        try:
            return await in_daemon_thread(partial(method, _request_timeout=seconds, **parameters))
        except (urllib3.exceptions.HTTPError, OSError):
            raise Unreachable("The Remote API does not answer.") from None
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

    def close(self) -> None:
        # The manager's `clear` would leave the sockets open until the next full collection.
        self._api.api_client.rest_client.pool_manager.connection_from_url(self._url).close()
