"""Opens WebSockets to one Realtime server, through OpenAI's package."""

import json
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import httpx2

from robot_controller.config.model import ModelSettings
from robot_controller.errors import UsageError
from robot_controller.models.base import ModelError
from robot_controller.models.openai import client, errors

if TYPE_CHECKING:
    from openai.resources.realtime.realtime import AsyncRealtimeConnectionManager

_CLOSE_SECONDS = 0.5


class Dialler:
    """Raises `UsageError` when a key or the extra is missing."""

    def __init__(self, settings: ModelSettings) -> None:
        try:
            import openai
        except ImportError:
            raise UsageError(
                f"{settings.name} is a speech model, which needs an extra. "
                'In the project\'s folder, run: pip install ".[speech]"'
            ) from None
        self._name, url = settings.name, urlsplit(settings.base_url)
        key = client.key_for(settings) or "none"  # or the package would send OPENAI_API_KEY
        self._realtime = openai.AsyncOpenAI(api_key=key, base_url=settings.base_url).realtime
        for_openai = () if settings.is_openai_itself else client.headers_from_environment()
        self._headers = dict.fromkeys(for_openai, openai.omit)
        self._options: Any = {"close_timeout": _CLOSE_SECONDS}
        if url.scheme == "https":
            self._options["ssl"] = httpx2.create_ssl_context()  # too slow to do for each visit
        if client.is_loopback(url.hostname or ""):
            self._options["proxy"] = None

    def dial(self) -> "AsyncRealtimeConnectionManager":
        return self._realtime.connect(
            model=self._name,
            extra_headers=self._headers,
            websocket_connection_options=self._options,
        )


def explain(settings: ModelSettings, error: object, status: int | None = None) -> ModelError:
    """The server's `error` object in our own words, since its words may quote a visitor."""
    said = json.dumps(error)
    status = 429 if "rate_limit" in said else status
    if "session_limit_reached" in said:
        message = f"{settings.label} has no free session. Start it with more (--num_pipelines)."
        return ModelError("unavailable", message)
    return errors.explain(settings, errors.HttpError(status, said))
