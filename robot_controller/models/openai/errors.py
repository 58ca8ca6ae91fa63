"""Tells what a server's error means, in words that quote neither the prompt nor the key."""

import contextlib
import email.utils
import errno
import os
import re
import sys
import time
from collections.abc import Collection

import httpx2

from robot_controller.config.model import ModelSettings
from robot_controller.errors import system_reason
from robot_controller.models.base import Fault, ModelError, Rejection
from robot_controller.models.openai.rate_limits import seconds_in

_LONGEST_WAIT = 300.0
_OPERATOR_WAIT = 30.0
_BILLING = r"insufficient_quota|credit_balance|spend_limit_exceeded|usage_limit_exceeded"
_DAILY = r"per[ _-]?day|daily"
_ADDRESS = r"\bip[ _](address )?(is )?not[ _](authori[sz]ed|allowed)|\bip[ _](allow|white)list"
_REGION = r"unsupported_country|(country|region|territory|location)\b.{0,30}not supported"
BAD_KEY = r"(valid|incorrect)[ _]api[ _]key|api[ _]key[ _](is )?(not valid|invalid|expired)"
_NO_MODEL = r"model_not_found|deploymentnotfound|has been (deprecated|decommissioned)"
_PICTURES = r"at most \d+ image|too many images|(only|more than) (supports )?one image|of images"
_OVERFLOW = (
    r"context[ _](length|size|window)|maximum model length|(prompt|input) is too long"
    r"|maximum number of tokens"
)
_FILTERED = r"content_filter|content_policy|invalid_prompt"
_NO_VISION = (
    r"(not |n't )support (image|vision|multi-?modal)|not a multi-?modal|at most 0 image"
    r"|(image input|multi-?modal\w*( \w+)?) (is |are )?not supported"
    r"|missing data required for image"
)
_UNSUPPORTED = r"unsupported|support|unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed"


class HttpError(Exception):
    """An error from the server, not yet explained. It has no status if it came in mid-stream."""

    def __init__(self, status: int | None, said: str, retry_after: str | None = None) -> None:
        super().__init__(f"HTTP {status}")
        self.status, self.said, self.retry_after = status, said, retry_after

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.said, re.IGNORECASE) is not None


class Unexplained(Rejection):
    """The server may dislike something in the request, and it is not clear what."""


def explain(settings: ModelSettings, error: HttpError) -> Rejection:
    model, status = settings.label, error.status
    if advice := _advice_for_the_operator(settings, error):
        return Rejection("misconfigured", advice, wait=_OPERATOR_WAIT, said=error.said)
    if status == 429 and error.says(_DAILY):
        message = f"The daily quota of {model} is used up. Wait, or move to a higher tier."
        # Gemini's body names a delay of seconds even then, so only the header counts.
        wait = _retry_after(error) or _LONGEST_WAIT
        return Rejection("misconfigured", message, wait=wait, said=error.said)
    if status == 429:
        message = f"{model} is rate-limited. If that lasts, raise the account's limits."
        wait = _retry_after(error) or _retry_delay(error)
        return Rejection("unavailable", message, wait=wait, said=error.said)
    if about_the_prompt := _fault_of_the_prompt(model, error):
        return Rejection(*about_the_prompt, wait=0, said=error.said)
    if status is None or status >= 500 or status in (408, 409):
        message = f"{model} reports an error of its own. If that lasts, see its log or status page."
        kind = Unexplained if status == 500 else Rejection
        return kind("unavailable", message, wait=_retry_after(error), said=error.said)
    if status < 400:
        message = f"{model} did not answer as a model server does. {_check_address(settings)}"
        return Rejection("misconfigured", message, wait=0, said=error.said)
    about = "".join(f", about {name}" for name in settings.extra_body if name in error.said)
    message = f"{model} rejected a request (HTTP {status}{about}). Check base_url and extra_body."
    return Unexplained("misconfigured", message, wait=0, said=error.said)


def _advice_for_the_operator(settings: ModelSettings, error: HttpError) -> str | None:
    model, status = settings.label, error.status
    if status == 402 or error.says(_BILLING):
        return f"There is no credit for {model}. Add credit or raise the spend limit."
    if status in (401, 403) and error.says(_ADDRESS):
        return f"{model} refuses this computer's IP address. Add it to the account's allowlist."
    if status in (400, 403) and error.says(_REGION):
        return f"{model} is not offered in this country or region. Use another provider."
    if status == 401 or error.says(BAD_KEY):
        keys = "OPENAI_API_KEY, " if settings.is_openai_itself else ""
        return f"The API key for {model} is wrong or missing. Check {keys}api_key or api_key_file."
    if status in (404, 410) or error.says(_NO_MODEL):
        pull = f"Run: ollama pull {settings.name}. " if settings.kind == "ollama" else ""
        return f"{model} is unknown or retired. {pull}Check name. {_check_address(settings)}"
    if status == 403 and not error.says(_FILTERED):
        return f"Access to {model} is denied. Check the key's rights."
    return None


def _fault_of_the_prompt(model: str, error: HttpError) -> tuple[Fault, str] | None:
    if error.says(_NO_VISION):
        return "misconfigured", cannot_see(model)
    if error.status == 413 or error.says(_PICTURES):
        return "too_many_pictures", f"{model} takes fewer pictures in one request."
    if error.says(_OVERFLOW):
        return "overflow", f"The prompt is too long for {model}."
    if error.says(_FILTERED):
        return "refused", f"The content filter of {model} blocked the prompt."
    return None


def _check_address(settings: ModelSettings) -> str:
    if re.search(r"/v\d", settings.base_url):
        return "Check base_url."
    return "Its base_url should probably end in /v1."


def cannot_see(model: str) -> str:
    return (
        f"{model} cannot see pictures. Name a vision model, and load its projector "
        "(llama-server: --mmproj)."
    )


def malformed(settings: ModelSettings) -> ModelError:
    message = f"The answer of {settings.label} was cut off or malformed. See its log."
    return ModelError("unavailable", message)


def unreachable(settings: ModelSettings, error: BaseException) -> ModelError:
    cause = system_reason(error)
    fix = "the network" if settings.is_hosted else "that the server is running"
    if sys.platform == "darwin" and cause == os.strerror(errno.EHOSTUNREACH):
        fix += ", and allow Local Network under Privacy & Security"
    is_late = isinstance(error, TimeoutError | httpx2.TimeoutException)
    reason = " (no answer in time)" if is_late else f" ({cause})" if cause else ""
    message = f"No connection to {settings.label}{reason}. Check base_url and {fix}."
    return ModelError("unavailable", message)


def rejected_parameters(error: HttpError, sent: Collection[str]) -> list[str]:
    """Those of the parameters that the server says it does not take."""
    if error.status not in (400, 422) or error.says(_OVERFLOW) or not error.says(_UNSUPPORTED):
        return []
    # The message may name others too: "temperature is unsupported at this reasoning_effort".
    if (blamed := re.search(r'"param": "(\w+)', error.said)) and blamed[1] in sent:
        return [blamed[1]]
    return [name for name in sent if error.says(rf"\b{re.escape(name)}\b")]


def picture_limit(error: HttpError, sent: int) -> int:
    """How many pictures to send to a server that has refused so many."""
    named = re.search(r"at most (\d+) image", error.said, re.IGNORECASE)
    return int(named[1]) if named else 1 if error.says("one image") else max(1, sent // 2)


def _retry_after(error: HttpError) -> float:
    """The header holds seconds or a date."""
    seconds = seconds_in(error.retry_after or "")
    with contextlib.suppress(ValueError):
        until = email.utils.parsedate_to_datetime(error.retry_after or "").timestamp()
        seconds = max(until - time.time(), 0)
    return min(seconds, _LONGEST_WAIT)


def _retry_delay(error: HttpError) -> float:
    """Gemini and OpenAI may name the delay in the body only."""
    delay = re.search(r'(?:"retryDelay": "|try again in )([\d.msh]+[smh])', error.said)
    return min(seconds_in(delay[1]), _LONGEST_WAIT) if delay else 0
