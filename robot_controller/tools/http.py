"""An HTTP address as a tool. Each call is one request, never repeated or redirected."""

import json
from typing import Annotated, Any, Literal

import aiohttp
from pydantic import Field

from robot_controller import __version__
from robot_controller.config.tools import ParameterSettings, ToolSettings, origin_of
from robot_controller.errors import system_reason
from robot_controller.models.base import ToolSpec
from robot_controller.tools.arguments import Arguments
from robot_controller.tools.base import Breakdown, Offer, ToolError, checked_name
from robot_controller.tools.credentials import headers_of, secrets_of

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_MOST_BYTES = 1_000_000
_CONNECT_SHARE = 0.8
"""Of the timeout. A call that never connected is known to have had no effect."""


def offer_http(name: str, settings: ToolSettings) -> Offer:
    """Raises `UsageError`."""
    arguments = Arguments({key: _typed(each) for key, each in settings.parameters.items()})
    headers = {"User-Agent": f"robot-controller/{__version__}"} | headers_of(name, settings)

    async def run(written: str) -> str:
        values = {key: value for key, value in arguments.read(written).items() if value is not None}
        return await _ask(settings, headers, values)

    spec = ToolSpec(checked_name(name), settings.description, arguments.schema)
    limits = (settings.timeout, settings.max_result)
    return Offer(spec, run, name, bool(settings.read_only), *limits, secrets_of(settings, headers))


def _typed(parameter: ParameterSettings) -> tuple[Any, Any]:
    kind: Any = Literal[parameter.choices] if parameter.choices else _TYPES[parameter.type]
    kind = kind if parameter.required else kind | None
    described = Annotated[kind, Field(description=parameter.description or None)]
    return described, ... if parameter.required else None


async def _ask(settings: ToolSettings, headers: dict[str, str], values: dict[str, Any]) -> str:
    url = settings.post or settings.get or ""
    query = {
        key: each if isinstance(each, str) else json.dumps(each) for key, each in values.items()
    }
    timeout = aiohttp.ClientTimeout(connect=_CONNECT_SHARE * settings.timeout)
    # The library's own messages quote the URL, with its secrets.
    try:
        async with (
            aiohttp.ClientSession(headers=headers, timeout=timeout, middlewares=[_once]) as session,
            session.request(
                "POST" if settings.post else "GET",
                url,
                json=values if settings.post else None,
                params=None if settings.post else query,
                allow_redirects=False,
            ) as response,
        ):
            return _judged(response.status, await _text_of(response), origin_of(url))
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, ValueError) as error:
        cause = f"{origin_of(url)} cannot be reached ({_reason(error)})"
        raise Breakdown(cause, may_have_run=False) from None
    except (aiohttp.ClientError, OSError):
        raise Breakdown(f"the answer of {origin_of(url)} broke off", may_have_run=True) from None


async def _once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would send a GET again after these errors."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientPayloadError from None


async def _text_of(response: aiohttp.ClientResponse) -> str:
    body = bytearray()
    while len(body) < _MOST_BYTES and (chunk := await response.content.readany()):
        body += chunk
    try:
        text = body.decode(response.charset or "utf-8-sig", "replace")
    except LookupError:
        text = "\0"
    return "(an answer that is not text)" if "\0" in text else text


def _judged(status: int, text: str, origin: str) -> str:
    if status < 300:
        return text
    if status in (401, 403, 407):
        raise Breakdown(f"{origin} refused its key, with status {status}", may_have_run=False)
    if 400 <= status < 500:
        raise ToolError(f"It was refused, with status {status}. {text}".strip())
    redirect = ", a redirection, which is not followed" if status < 400 else ""
    raise Breakdown(f"{origin} answered with status {status}{redirect}", may_have_run=True)


def _reason(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer"
    if isinstance(error, OSError):
        return system_reason(error) or "no connection"
    return "the address is not valid, or has a password as well as a key"
