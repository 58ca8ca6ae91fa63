"""The headers that a tool's server wants, and the secrets that must not come back from it."""

import json
import re
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from robot_controller.config.base import read_secret
from robot_controller.config.tools import ToolSettings
from robot_controller.errors import UsageError

_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|cookie|signature", re.IGNORECASE)
_SCHEME = re.compile(r"^[A-Za-z-]+ +")  # such as Bearer, Token or Basic
_SHORTEST_SECRET = 6
"""Striking a shorter one would garble results that hold it by chance."""


def headers_of(name: str, settings: ToolSettings) -> dict[str, str]:
    """Raises `UsageError`."""
    headers = {key: value.get_secret_value().strip() for key, value in settings.headers.items()}
    if key := read_secret(None, settings.key_file, f"the key of tools.{name}"):
        headers["Authorization"] = f"Bearer {key}"
    elif settings.key:
        headers["Authorization"] = f"Bearer {settings.key.get_secret_value().strip()}"
    for header, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", header) or not re.fullmatch(r"[ -~]*", value):
            raise UsageError(f"tools.{name}: a header or key should be one line of plain ASCII.")
    return headers


def secrets_of(settings: ToolSettings, headers: dict[str, str]) -> tuple[str, ...]:
    """Each in every form in which a server may echo it, the longest first."""
    url = urlsplit(settings.post or settings.get or settings.url or "")
    named = [
        *((name, _SCHEME.sub("", value)) for name, value in headers.items()),
        *((name, value.get_secret_value()) for name, value in settings.env.items()),
        *parse_qsl(url.query),
        ("password", unquote(url.password or "")),
        *(("token", step) for step in re.findall(r"[\w-]{24,}", url.path)),  # as a webhook's
    ]
    secrets = (value for name, value in named if _SECRET_NAME.search(name))
    forms = {form for each in secrets if len(each) >= _SHORTEST_SECRET for form in _forms(each)}
    return tuple(sorted(forms, key=len, reverse=True))


def _forms(secret: str) -> tuple[str, ...]:
    """As it is, in an address, and in JSON, where some servers escape slashes too."""
    in_json = json.dumps(secret)[1:-1]
    return secret, quote(secret), quote_plus(secret), in_json, in_json.replace("/", "\\/")
