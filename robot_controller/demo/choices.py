"""What the demo picks where the user has not said."""

import os
import socket
import stat
import sys
from pathlib import Path
from typing import Any, TypeVar

from robot_controller.config.base import Section
from robot_controller.config.model import ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.config.web import WebSettings

S = TypeVar("S", bound=Section)

_NAMING_A_MODEL = {"provider", "name", "speech", "base_url", "api_key", "api_key_file"}


def wants_browser() -> bool:
    return _has_display() and not _input_is_piped()


def _has_display() -> bool:
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return True
    return sys.platform in ("win32", "darwin") and "SSH_CONNECTION" not in os.environ


def _input_is_piped() -> bool:
    """The null device, which a launcher gives, is not."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(0).st_mode)


def for_demo(settings: Settings, scratch: Path) -> tuple[Settings, str]:
    """The settings with the demo's own defaults, and a sentence on which model answers.

    Unless the settings ask for records, what a controller keeps between runs goes to `scratch`.
    """
    model, sentence = _choose_model(settings.model)
    patience = {} if model.is_hosted else {"greeting_wait": 15.0}
    records = {} if "records" in settings.model_fields_set else {"enabled": False, "dir": scratch}
    changes = {
        "model": model,
        "visits": _with_defaults(settings.visits, silence=900.0, **patience),
        "study": _with_defaults(settings.study, reprompt=False),  # typing takes a while
        "records": _with_defaults(settings.records, **records),
        "web": _on_a_free_port(settings.web),
    }
    return settings.model_copy(update=changes), sentence


def _choose_model(model: ModelSettings) -> tuple[ModelSettings, str]:
    if model.model_fields_set & _NAMING_A_MODEL:
        return model, f"Answering with {model.name}, as the settings say."
    if os.environ.get("OPENAI_API_KEY", "").strip():
        return model, (
            f"Answering with {model.name}, since OPENAI_API_KEY is set. "
            "Pictures and words go to OpenAI."
        )
    model = _with_defaults(model, provider="embedded")
    return model, (
        f"Answering with the embedded model {model.name}, which is small and runs on this "
        "computer. The first run downloads it. For better answers, set OPENAI_API_KEY."
    )


def _on_a_free_port(web: WebSettings) -> WebSettings:
    """The usual one if possible, since a browser remembers the webcam's permission by port."""
    if web.model_fields_set & {"host", "port"} or not web.enabled:
        return web
    try:
        probe = socket.create_server((web.host, web.port))
    except OSError:
        probe = socket.create_server((web.host, 0))
    with probe:
        return _with_defaults(web, port=probe.getsockname()[1])


def _with_defaults(section: S, **defaults: Any) -> S:
    given = {key: getattr(section, key) for key in section.model_fields_set}
    return type(section)(**defaults | given)
