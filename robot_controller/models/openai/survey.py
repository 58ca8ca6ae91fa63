"""Asks a server about itself and its model, for no tokens."""

import contextlib
import datetime
from dataclasses import dataclass
from typing import Any

from robot_controller.config.model import ModelSettings, Provider
from robot_controller.models.base import ModelError
from robot_controller.models.openai import errors
from robot_controller.models.openai.client import Client

_OWNERS: dict[object, Provider] = {
    "library": "ollama",
    "llamacpp": "llama-server",
    "vllm": "vllm",
    "organization_owner": "lm-studio",
}
_LOADING_SECONDS = 120.0


@dataclass
class Survey:
    """What a server has told. None stands for what it has not."""

    kind: Provider
    context: int | None = None
    sees: bool | None = None
    slots: int = 0
    """How many prompts llama-server keeps apart."""
    shutdown_date: datetime.date | None = None


async def survey(client: Client, settings: ModelSettings, *, load: bool) -> Survey:
    """Raises `ModelError` if the server is unreachable, or clearly rejects the key or the name.

    With `load`, Ollama is made to load the model, since only then does it choose a context.
    """
    about = await _about_the_model(client, settings)
    found = Survey(settings.kind)
    if settings.provider in ("auto", "generic") and not settings.is_hosted:
        found.kind = _OWNERS.get(str(about.get("owned_by")), found.kind)
    with contextlib.suppress(ValueError):
        found.shutdown_date = datetime.date.fromisoformat(str(about.get("shutdown_date"))[:10])
    match found.kind:
        case "vllm":
            found.context = _count(about.get("max_model_len"))
        case "llama-server":
            await _ask_llama_server(client, found)
        case "lm-studio":
            about = _entry(await _ask(client, "../api/v0/models"), "data", "id", settings.name)
            found.context = _count(about.get("loaded_context_length"))
            found.sees = {"vlm": True, "llm": False}.get(str(about.get("type")))
        case "ollama":
            await _ask_ollama(client, settings, found, load)
    return found


async def _about_the_model(client: Client, settings: ModelSettings) -> dict[str, Any]:
    try:
        if settings.is_hosted:
            return dict(await client.look_up())
        listing = await client.ask("models")
    except errors.HttpError as error:
        # Many servers lack this endpoint, and a restricted key may still get answers.
        is_refused = error.status == 401 and "scope" not in error.said
        is_refused |= error.status == 400 and error.says(errors.BAD_KEY)
        is_unknown = error.status == 404 and settings.is_openai_itself
        is_loading = error.status == 503
        if is_refused or is_unknown or is_loading or error.says("unexpected endpoint"):
            raise errors.explain(settings, error) from None
        return {}
    match listing:
        case {"data": [dict(first), *_]}:  # llama-server answers to any name
            owner = {"owned_by": first.get("owned_by")}
            return _entry(listing, "data", "id", settings.name) or owner
    return {}


async def _ask_llama_server(client: Client, found: Survey) -> None:
    properties = await _ask(client, "../props")
    found.slots = _count(properties.get("total_slots")) or 0
    match properties:
        case {"default_generation_settings": {"n_ctx": context}}:
            found.context = _count(context)
    match properties:
        case {"modalities": {"vision": bool(sees)}}:
            found.sees = sees


async def _ask_ollama(client: Client, settings: ModelSettings, found: Survey, load: bool) -> None:
    model = {"model": settings.name}
    try:
        capabilities = (await client.ask("../api/show", model)).get("capabilities")
    except errors.HttpError as error:
        if error.status == 404 and error.says("model.*not found"):
            message = f"Ollama does not have {settings.label}. Run: ollama pull {settings.name}"
            raise ModelError("misconfigured", message) from None
        return
    found.sees = "vision" in capabilities if capabilities else None
    if load:
        with contextlib.suppress(ModelError, errors.HttpError):
            await client.ask("../api/generate", model | {"stream": False}, seconds=_LOADING_SECONDS)
    loaded = _entry(await _ask(client, "../api/ps"), "models", "name", settings.name)
    found.context = _count(loaded.get("context_length"))


async def _ask(client: Client, path: str) -> dict[str, Any]:
    """Older versions lack these endpoints, and proxies hide them."""
    try:
        return dict(await client.ask(path))
    except errors.HttpError:
        return {}


def _entry(listing: dict[str, Any], field: str, key: str, name: str) -> dict[str, Any]:
    names = name.lower(), f"{name.lower()}:latest"
    entries = [each for each in listing.get(field) or () if isinstance(each, dict)]
    return next((each for each in entries if str(each.get(key)).lower() in names), {})


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
