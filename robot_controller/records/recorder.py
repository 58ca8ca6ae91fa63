"""Follows the events, and gives each to the record of the visit that it belongs to."""

import asyncio
import dataclasses
import time
from typing import NamedTuple

from robot_controller.concurrency import Channel, now
from robot_controller.config.records import RecordSettings
from robot_controller.events import (
    Event,
    EventBus,
    HealthChanged,
    StatusChanged,
    VisitEnded,
    VisitStarted,
)
from robot_controller.records.record_file import RecordFile
from robot_controller.records.scribe import Scribe
from robot_controller.records.store import Store

_RECENT_VISITS = 4
"""A request that ends after its visit still counts towards it, this many visits later."""


class _Recording(NamedTuple):
    scribe: Scribe
    file: RecordFile


class Recorder:
    def __init__(self, settings: RecordSettings, bus: EventBus) -> None:
        self._settings = settings
        self._bus = bus
        self._store = Store(settings, bus)
        self._recent: dict[str, _Recording] = {}
        self._present: _Recording | None = None
        self._health: dict[str, HealthChanged] = {}
        self._status: StatusChanged | None = None

    @property
    def is_behind(self) -> bool:
        """Whether anything that it has taken in is still waiting for the disk."""
        return self._store.is_behind

    async def run(self) -> None:
        """Record until cancelled, and then write what is left."""
        if not self._settings.enabled:
            await asyncio.Future()
        with self._bus.subscribe(capacity=10_000) as events:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._store.run())
                    async for event in events:
                        self._take(event, events)
            finally:
                for event in events.drain():
                    self._take(event, events)
                await self._store.close()

    def _take(self, event: Event, source: Channel[Event]) -> None:
        if self._present:
            self._present.file.lost += source.dropped
        source.dropped = 0
        visit = getattr(event, "visit", None)
        recording = self._present if visit is None else self._recent.get(visit)
        match event:
            case VisitStarted():
                self._begin(event)
                return
            case VisitEnded() if recording is self._present:
                self._present = None
            case HealthChanged():
                self._health[event.component] = event
            case StatusChanged():
                self._status = event
        if recording:
            self._write(recording, event)

    def _begin(self, visit: VisitStarted) -> None:
        scribe = Scribe(visit, self._settings, at=now() - (time.time() - visit.time))
        file = self._store.open(scribe.start)
        self._present = _Recording(scribe, file) if file else None
        if self._present is None:
            return
        self._recent[visit.visit] = self._present
        if len(self._recent) > _RECENT_VISITS:
            del self._recent[next(iter(self._recent))]
        standing: list[Event] = list(self._health.values())
        if self._status and self._status.visit in (None, visit.visit):
            standing.append(self._status)
        for event in standing:
            self._write(self._present, dataclasses.replace(event, time=visit.time))

    def _write(self, recording: _Recording, event: Event) -> None:
        for item in recording.scribe.note(event):
            self._store.add(recording.file, item)
