"""Prometheus metrics. Label values come from fixed sets, never from visitors or servers."""

import asyncio
from functools import partial
from typing import get_args

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from robot_controller import events
from robot_controller.concurrency import now
from robot_controller.events import Component, Event, EventBus, State
from robot_controller.models.base import Fault

_NAMESPACE = "robot_controller"
_STAGES = ("turn_end", "request", "first_token", "first_sentence")
_OUTCOMES = ("finished", "cancelled", *get_args(Fault))
_SECONDS = (0, 0.25, 0.5, 0.75, 0.9, 1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.5, 3, 5, 10, 30)
_LAG = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_LAG_INTERVAL = 0.1


class Metrics:
    """The part that counts events, and measures how late the event loop runs."""

    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        self._registry = registry = CollectorRegistry()
        self._failing: set[Component] = set()
        ProcessCollector(registry=registry)

        counter = partial(Counter, namespace=_NAMESPACE, registry=registry)
        gauge = partial(Gauge, namespace=_NAMESPACE, registry=registry)
        seconds = partial(Histogram, namespace=_NAMESPACE, registry=registry, buckets=_SECONDS)
        self._gap = seconds("gap_seconds", "End of speech to the answer's first sound")
        self._stages = seconds("stage_seconds", "End of speech to a stage", ["stage"])
        self._lag = seconds("event_loop_lag_seconds", "How late a timer fires", buckets=_LAG)
        self._turns = counter("turns", "Turns", ["kind", "outcome"])
        self._fallbacks = counter("fallback_turns", "Turns that the fallback model answered")
        self._visits = counter("visits", "Visits started")
        self._endings = counter("visits_ended", "Visits ended", ["reason"])
        self._requests = counter("model_requests", "Model requests", ["purpose", "outcome"])
        self._tokens = counter("tokens", "Tokens; prompt includes cached", ["purpose", "kind"])
        self._commands = counter("commands", "Operators' commands", ["origin", "outcome"])
        self._tool_calls = counter("tool_calls", "Calls to tools", ["outcome"])
        self._tool_seconds = seconds("tool_seconds", "How long a tool took")
        self._arrivals = counter("arrivals", "People who came near")
        self._near = gauge("people_near", "People who are near now")
        self._faults = counter("faults", "Times that a component began to fail", ["component"])
        self._healthy = gauge("healthy", "1 while a component works", ["component"])
        self._state = gauge("state", "1 for the dialogue's present state", ["state"])
        # Prometheus sees no increase in a series that first appears at 1.
        for component in get_args(Component):
            self._faults.labels(component)

    async def run(self) -> None:
        with self._bus.subscribe() as channel:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._measure_lag())
                async for event in channel:
                    self._count(event)

    def render(self) -> tuple[bytes, str]:
        """The body of `/metrics`, and its content type."""
        return generate_latest(self._registry), CONTENT_TYPE_PLAIN_0_0_4

    async def _measure_lag(self) -> None:
        while True:
            due = now() + _LAG_INTERVAL
            await asyncio.sleep(_LAG_INTERVAL)
            self._lag.observe(max(0, now() - due))

    def _count(self, event: Event) -> None:
        match event:
            case events.StatusChanged():
                for state in get_args(State):
                    self._state.labels(state).set(state == event.state)
            case events.HealthChanged():
                self._healthy.labels(event.component).set(event.ok)
                if event.ok:
                    self._failing.discard(event.component)
                elif event.component not in self._failing:
                    self._failing.add(event.component)
                    self._faults.labels(event.component).inc()
            case events.VisitStarted():
                self._visits.inc()
            case events.VisitEnded():
                self._endings.labels(event.reason).inc()
            case events.TurnFinished():
                self._count_turn(event)
            case events.ModelCalled():
                outcome = event.outcome if event.outcome in _OUTCOMES else "other"
                self._requests.labels(event.purpose, outcome).inc()
                for kind in ("prompt", "cached", "completion"):
                    tokens = getattr(event.usage, f"{kind}_tokens")
                    self._tokens.labels(event.purpose, kind).inc(max(0, tokens))
            case events.ToolCalled():
                self._tool_calls.labels("done" if event.ok else "failed").inc()
                self._tool_seconds.observe(max(0, event.seconds))
            case events.PeopleChanged():
                self._arrivals.inc(event.came)
                self._near.set(event.near)
            case events.CommandHandled():
                self._commands.labels(event.origin, "done" if event.ok else "refused").inc()

    def _count_turn(self, turn: events.TurnFinished) -> None:
        self._turns.labels(turn.kind, turn.outcome).inc()
        self._fallbacks.inc(turn.fallback)
        if turn.kind != "answer" or turn.outcome == "failed":
            return
        if turn.timings.first_sound is not None:
            self._gap.observe(max(0, turn.timings.first_sound))
        for stage in _STAGES:
            if (seconds := getattr(turn.timings, stage)) is not None:
                # Thinking ahead gives negative times, and a histogram's sum must never fall.
                self._stages.labels(stage).observe(max(0, seconds))
