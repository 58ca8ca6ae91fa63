"""Builds models from their settings."""

import datetime
from functools import partial
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from robot_controller.concurrency import BackOff
from robot_controller.config.model import ModelSettings
from robot_controller.events import Component, EventBus, Notice
from robot_controller.models.base import Model, ModelError, ModelWrapper
from robot_controller.models.budget import Budget
from robot_controller.models.embedded.model import EmbeddedModel
from robot_controller.models.fallback import ModelWithFallback
from robot_controller.models.monitoring import MonitoredModel, Traits
from robot_controller.models.openai.model import ServerModel
from robot_controller.models.priority import Priority
from robot_controller.speech.model import SpeechModel

SHUTDOWN_WARNING = datetime.timedelta(days=60)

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
        models.append(
            _monitored(bare_model(fallback, bus), fallback, "fallback_model", budget, bus)
        )
    return ModelWithFallback(*models, checks=[partial(_check_at_start, each) for each in models])


def supervise(model: Model, name: str, budget: Budget, bus: EventBus) -> Model:
    """Give a model of your own the same retries, deadlines, caps and events.

    A `ModelWrapper` around a built-in model is treated as that model would be.
    """
    core = _unwrapped(model)
    if isinstance(core, ServerModel):
        core.notify = partial(_notify, bus)
        monitored = _monitored(model, core.settings, "model", budget, bus)
    else:
        traits = Traits(embedded=isinstance(core, EmbeddedModel))
        monitored = MonitoredModel(model, name, name, "model", traits, budget, bus)
    return ModelWithFallback(monitored, checks=[partial(_check_at_start, monitored)])


def bare_model(
    settings: ModelSettings, bus: EventBus | None = None
) -> ServerModel | EmbeddedModel | SpeechModel:
    """One attempt a request, with no deadline. Keep its `run` running while you use it."""
    bus = bus or EventBus()
    if settings.provider == "embedded":
        return EmbeddedModel(settings, bus)
    if settings.speech:
        return SpeechModel(settings)
    model = ServerModel(settings)
    model.notify = partial(_notify, bus)
    return model


def _monitored(
    model: Model, settings: ModelSettings, component: Component, budget: Budget, bus: EventBus
) -> MonitoredModel:
    priority = _priorities.setdefault((bus, urlsplit(settings.base_url).netloc), Priority())
    name, label, traits = settings.name, settings.label, Traits.of(settings)
    return MonitoredModel(model, name, label, component, traits, budget, bus, priority)


def _unwrapped(model: Model) -> Model:
    return _unwrapped(model.inner) if isinstance(model, ModelWrapper) else model


def _notify(bus: EventBus, text: str) -> None:
    bus.publish(Notice(text))


async def _check_at_start(monitored: MonitoredModel) -> None:
    """Name a wrong key, address or model before the first visitor finds it, for no tokens.

    What real requests have shown of its health counts for more.
    """
    await monitored.model.ready()
    core, back_off = _unwrapped(monitored.model), BackOff(1.0, 5.0)
    while isinstance(core, ServerModel | SpeechModel):
        try:
            if isinstance(core, SpeechModel):
                await core.connected()
                break
            date = (await core.survey()).shutdown_date
        except ModelError as error:
            if not monitored.tried:
                monitored.mark_unwell(error)
            if error.fault == "misconfigured":
                return
            await back_off.pause()
        else:
            if date and date - datetime.date.today() < SHUTDOWN_WARNING:
                core.notify(f"{monitored.name} shuts down on {date}. Name another model.")
            break
    if not monitored.tried:
        monitored.mark_well()
