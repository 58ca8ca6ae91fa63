"""Opens WebSockets to one Realtime server."""

import json
from collections.abc import Callable
from functools import partial

import httpx2
from websockets.asyncio.client import connect

from robot_controller.config.model import ModelSettings
from robot_controller.models.base import ModelError
from robot_controller.models.openai import client, errors

_CLOSE_SECONDS = 0.5


class _Connect(connect):
    """A connection that follows no redirect, which could take a visitor's voice elsewhere."""

    def process_redirect(self, exc: Exception) -> Exception:
        return exc


def dialler(settings: ModelSettings) -> Callable[[], connect]:
    """What opens each connection. Raises `UsageError` when the address or a key is missing."""
    url = client.url_of(settings, "realtime").copy_merge_params({"model": settings.name})
    is_secure = url.scheme == "https"
    return partial(
        _Connect,
        str(url.copy_with(scheme="wss" if is_secure else "ws")),
        additional_headers=client.headers_for(settings, client.key_for(settings)),
        ssl=httpx2.create_ssl_context() if is_secure else None,  # too slow to do for each visit
        proxy=None if client.is_loopback(url.host) else True,
        max_size=None,
        compression=None,
        close_timeout=_CLOSE_SECONDS,
    )


def explain(settings: ModelSettings, error: object, status: int | None = None) -> ModelError:
    """The server's `error` object in our own words, since its words may quote a visitor."""
    said = json.dumps(error)
    status = 429 if "rate_limit" in said else status
    if "session_limit_reached" in said:
        message = f"{settings.label} has no free session. Start it with more (--num_pipelines)."
        return ModelError("unavailable", message)
    return errors.explain(settings, errors.HttpError(status, said))
