"""Tells what a server's error means. Its own words may quote the prompt or key, so stay here."""

import contextlib
import email.utils
import re
import time
from collections.abc import Collection
from urllib.parse import urlsplit

from robot_controller.config.model import ModelSettings
from robot_controller.models.base import Fault, ModelError

_LONGEST_WAIT = 300.0
_BILLING = r"insufficient_quota|credit_balance|spend_limit_exceeded|usage_limit_exceeded"
_BAD_KEY = r"api key not valid|api_key_invalid|valid api key|api key expired"
_NO_MODEL = r"model_not_found|deploymentnotfound|has been (deprecated|decommissioned)"
_PICTURES = r"at most \d+ image|too many images|(only|more than) (supports )?one image|of images"
_OVERFLOW = (
    r"context[ _](length|size|window)|maximum model length|(prompt|input) is too long"
    r"|maximum number of tokens"
)
_FILTERED = r"content_filter|content_policy|invalid_prompt"
_NO_VISION = r"(not |n't )support (image|vision)|image input is not supported|not a multimodal"
_UNSUPPORTED = r"unsupported|support|unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed"


class HttpError(Exception):
    """An error status, not yet explained."""

    def __init__(self, status: int, body: object, retry_after: str | None) -> None:
        super().__init__(f"HTTP {status}")
        self.status, self.body, self.retry_after = status, body, retry_after


class Rejection(ModelError):
    """A fault for which it is known how long to leave the server alone."""

    def __init__(self, fault: Fault, message: str, *, wait: float) -> None:
        super().__init__(fault, message)
        self.wait = wait


class Unexplained(Rejection):
    """The server dislikes something in the request, and it is not clear what."""


def label(settings: ModelSettings) -> str:
    """The model and its place, without any password or query in the URL."""
    if settings.provider == "embedded":
        return f"{settings.name} (embedded)"
    return f"{settings.name} at {urlsplit(settings.base_url).netloc.rpartition('@')[2]}"


def unreachable(settings: ModelSettings) -> ModelError:
    fix = "the network" if settings.is_hosted else "that the server is running"
    return ModelError(
        "unavailable", f"No connection to {label(settings)}. Check base_url and {fix}."
    )


def malformed(settings: ModelSettings) -> ModelError:
    return ModelError(
        "unavailable", f"The answer of {label(settings)} was cut off or malformed. See its log."
    )


def explain(
    settings: ModelSettings, status: int | None, body: object, retry_after: str | None = None
) -> ModelError:
    """`status` is None for an error in mid-stream."""
    model, said = label(settings), str(body).lower()

    def says(pattern: str) -> bool:
        return re.search(pattern, said) is not None

    if status == 402 or says(_BILLING):
        return ModelError(
            "misconfigured", f"There is no credit for {model}. Add credit or raise the spend limit."
        )
    if status == 429:
        message = f"{model} is rate-limited. If that lasts, raise the account's limits."
        return Rejection("unavailable", message, wait=_seconds(retry_after) or 1.0)
    if status == 401 or says(_BAD_KEY):
        keys = "OPENAI_API_KEY, " if settings.is_openai_itself else ""
        return ModelError(
            "misconfigured",
            f"The API key for {model} is wrong or missing. Check {keys}api_key or api_key_file.",
        )
    if status in (404, 410) or says(_NO_MODEL):
        return ModelError(
            "misconfigured",
            f"{model} is unknown or retired. Check name, and base_url, which often ends in /v1.",
        )
    if says(_NO_VISION):
        message = f"{model} cannot see pictures. Name a vision model, and load its projector."
        return Rejection("misconfigured", message, wait=0)
    if status == 413 or says(_PICTURES):
        return ModelError("too_many_pictures", f"{model} takes fewer pictures in one request.")
    if says(_OVERFLOW):
        return ModelError("overflow", f"The prompt is too long for {model}.")
    if says(_FILTERED):
        return ModelError("refused", f"The content filter of {model} blocked the prompt.")
    if status == 403:
        return ModelError("misconfigured", f"Access to {model} is denied. Check the key's rights.")
    if status is None or status >= 500 or status in (408, 409):
        message = f"{model} reports an error of its own. If that lasts, see its log or status page."
        return Rejection("unavailable", message, wait=_seconds(retry_after))
    about = "".join(f", about {name}" for name in settings.extra_body if name.lower() in said)
    message = f"{model} rejected a request (HTTP {status}{about}). Check base_url and extra_body."
    return Unexplained("misconfigured", message, wait=0)


def rejected_parameters(error: HttpError, sent: Collection[str]) -> list[str]:
    """Those of the parameters that the server says it does not take."""
    said = str(error.body).lower()
    if error.status not in (400, 422) or re.search(_OVERFLOW, said):
        return []
    if not re.search(_UNSUPPORTED, said):
        return []
    match error.body:
        # The message may name others too: "temperature is unsupported at this reasoning_effort".
        case {"param": str(name)} if name in sent:
            return [name]
    return [name for name in sent if re.search(rf"\b{re.escape(name)}\b", said)]


def _seconds(retry_after: str | None) -> float:
    """The header holds seconds or a date."""
    if retry_after and re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return min(float(retry_after), _LONGEST_WAIT)
    with contextlib.suppress(ValueError):
        until = email.utils.parsedate_to_datetime(retry_after or "").timestamp()
        return min(max(until - time.time(), 0), _LONGEST_WAIT)
    return 0
