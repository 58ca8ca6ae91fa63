"""Builds models from their settings."""

import asyncio
import datetime
from functools import partial

from robot_controller.config.model import ModelSettings
from robot_controller.events import Component, EventBus, Notice
from robot_controller.models.base import Model, ModelError
from robot_controller.models.budget import Budget
from robot_controller.models.embedded.model import EmbeddedModel
from robot_controller.models.rejections import label
from robot_controller.models.route import Route, Traits
from robot_controller.models.server import ServerModel
from robot_controller.models.supervised import Supervised

_CHECK_PAUSE = 5.0
_SHUTDOWN_WARNING = datetime.timedelta(days=60)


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

    def route_to(settings: ModelSettings, component: Component) -> Route:
        model, traits = bare_model(settings, bus), Traits.of(settings)
        return Route(model, settings.name, label(settings), component, traits, budget, bus)

    first = route_to(settings, component)
    second = route_to(fallback, "fallback_model") if fallback else None
    return Supervised(
        first,
        second,
        warm_by_asking=settings.sees_ahead and settings.provider != "embedded",
        chores=[partial(_check_at_start, route) for route in (first, second) if route],
    )


def supervise(model: Model, name: str, budget: Budget, bus: EventBus) -> Model:
    """Give a model of your own the same retries, deadlines, caps and events."""
    route = Route(model, name, name, "model", Traits(), budget, bus)
    return Supervised(route, chores=[partial(_check_at_start, route)])


def bare_model(settings: ModelSettings, bus: EventBus | None = None) -> ServerModel | EmbeddedModel:
    """One attempt a request, with no deadline. Keep its `run` running while you use it."""
    bus = bus or EventBus()
    if settings.provider == "embedded":
        return EmbeddedModel(settings, bus)
    return ServerModel(settings, lambda text: bus.publish(Notice(text)))


async def _check_at_start(route: Route) -> None:
    """Name a wrong key or address before the first visitor finds it, without spending tokens."""
    await route.model.ready()
    while not route.tried:  # what real requests have shown counts for more
        try:
            await _announce_shutdown(route)
        except ModelError as error:
            if not route.tried:
                route.mark_unwell(error)
            if error.fault == "misconfigured":
                return
            await asyncio.sleep(_CHECK_PAUSE)
        else:
            if not route.tried:
                route.mark_well()
            return


async def _announce_shutdown(route: Route) -> None:
    date = await route.model.shutdown_date() if isinstance(route.model, ServerModel) else None
    if date and date - datetime.date.today() < _SHUTDOWN_WARNING:
        route.bus.publish(Notice(f"{route.name} shuts down on {date}. Name another model."))
