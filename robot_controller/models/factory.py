"""Builds models from their settings."""

from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from robot_controller.config.model import ModelSettings
from robot_controller.events import Component, EventBus
from robot_controller.models.base import Model
from robot_controller.models.budget import Budget
from robot_controller.models.built_in import BuiltInModel, built_in_core
from robot_controller.models.embedded.model import EmbeddedModel
from robot_controller.models.fallback import ModelWithFallback
from robot_controller.models.monitoring import MonitoredModel
from robot_controller.models.openai.model import ServerModel
from robot_controller.models.priority import Priority
from robot_controller.speech.model import SpeechModel

_priorities: WeakValueDictionary[tuple[EventBus, str], Priority] = WeakValueDictionary()
"""Within a controller, the models of one server take turns together."""


def open_model(
    settings: ModelSettings,
    fallback: ModelSettings | None,
    budget: Budget,
    bus: EventBus,
    component: Component = "model",
) -> Model:
    """The model with retries, deadlines and caps. `fallback` has its inherited keys filled in.

    Raises `UsageError` when a key or the extra `local` is missing.
    """
    models = [_monitored(bare_model(settings, bus), settings, component, budget, bus)]
    if fallback:
        models += [_monitored(bare_model(fallback, bus), fallback, "fallback_model", budget, bus)]
    return ModelWithFallback(*models)


def supervise(model: Model, name: str, budget: Budget, bus: EventBus) -> Model:
    """Give a model of your own the same retries, deadlines, caps and events.

    A `ModelWrapper` around a built-in model is treated as that model would be.
    """
    settings = ModelSettings(provider="generic", name=name)
    if core := built_in_core(model):
        settings, core.bus = core.settings, bus
    return ModelWithFallback(_monitored(model, settings, "model", budget, bus))


def bare_model(settings: ModelSettings, bus: EventBus | None = None) -> BuiltInModel:
    """One attempt a request, with no deadline. Keep its `run` running while you use it."""
    bus = bus or EventBus()
    if settings.is_embedded:
        return EmbeddedModel(settings, bus)
    return SpeechModel(settings, bus) if settings.speech else ServerModel(settings, bus)


def _monitored(
    model: Model, settings: ModelSettings, component: Component, budget: Budget, bus: EventBus
) -> MonitoredModel:
    priority = _priorities.setdefault((bus, urlsplit(settings.base_url).netloc), Priority())
    return MonitoredModel(model, settings, component, budget, bus, priority)
