"""Lets a Furhat social robot chat about what it sees."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robot_controller.app import Controller
    from robot_controller.config.loading import load_settings

__all__ = ["Controller", "load_settings"]
__version__ = "0.2.0.dev0"


def __getattr__(name: str) -> Any:
    """Imports late, so that the command line starts quickly."""
    module = {"Controller": "app", "load_settings": "config.loading"}.get(name)
    if module is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{module}"), name)
