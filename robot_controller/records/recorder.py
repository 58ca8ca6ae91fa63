"""Follows the events, and gives each to the record of the visit that it belongs to."""

import asyncio
import dataclasses
from functools import partial
from typing import NamedTuple

from robot_controller.concurrency import Channel
from robot_controller.config.records import RecordSettings
from robot_controller.events import (
    Event,
    EventBus,
    HealthChanged,
    Notice,
    PeopleChanged,
    StatusChanged,
    VisitEnded,
    VisitStarted,
)
from robot_controller.records.line_maker import LineMaker, WallClock
from robot_controller.records.record_file import RecordFile
from robot_controller.records.sound import SoundSource, record_sound
from robot_controller.records.store import Store

_RECENT_VISITS = 4
"""A request that ends after its visit still counts towards it, this many visits later."""


class _Recording(NamedTuple):
    maker: LineMaker
    file: RecordFile


class Recorder:
    """Keeps a record of each visit, for as long as `run` runs."""

    def __init__(
        self, settings: RecordSettings, bus: EventBus, sound: SoundSource | None = None
    ) -> None:
        """`sound` is the robot's. It is read only while audio is being recorded."""
        self._settings = settings
        self._bus = bus
        self._sound = sound
        self._store = Store(settings, bus)
        self._clock = WallClock()
        self._recent: dict[str, _Recording] = {}
        self._present: _Recording | None = None
        self._health: dict[str, HealthChanged] = {}
        self._status: StatusChanged | None = None
        self._sound_task: tuple[_Recording, asyncio.Task[None]] | None = None

    @property
    def is_behind(self) -> bool:
        """Whether anything that it has taken in is still waiting for the disk."""
        return self._store.is_behind

    async def run(self) -> None:
        """Record until cancelled, and write what is left. Raises `RecordError` if any is lost."""
        if not self._settings.enabled:
            await asyncio.Future()
        with self._bus.subscribe(capacity=10_000) as events:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._store.run())
                    async for event in events:
                        self._take(event, events)
                        self._start_or_stop_sound(group)
            finally:
                for event in events.drain():
                    self._take(event, events)
                await self._store.close()

    def _take(self, event: Event, source: Channel[Event]) -> None:
        if self._present:
            self._present.file.lost += source.dropped
        source.dropped = 0
        if recording := self._recording_of(event):
            self._write(recording, event)
        match event:
            case VisitStarted():
                self._begin(event)
            case VisitEnded() if recording is self._present:
                self._present = None
            case HealthChanged():
                self._health[event.component] = event
            case StatusChanged():
                self._status = event

    def _recording_of(self, event: Event) -> _Recording | None:
        """An event that names no visit is in no record, unless it is about the surroundings."""
        if (visit := getattr(event, "visit", None)) is None:
            is_around = isinstance(event, HealthChanged | Notice | PeopleChanged)
            return self._present if is_around else None
        recording = self._recent.get(visit)
        if isinstance(event, StatusChanged) and recording:
            is_theirs = event.participant in (None, recording.maker.start.participant)
            return recording if is_theirs and recording is self._present else None
        return recording

    def _begin(self, visit: VisitStarted) -> None:
        maker = LineMaker(visit, self._settings, self._clock)
        file = self._store.open(maker.start)
        self._present = _Recording(maker, file) if file else None
        if self._present is None:
            return
        self._recent[visit.visit] = self._present
        if len(self._recent) > _RECENT_VISITS:
            del self._recent[next(iter(self._recent))]
        for event in (*self._health.values(), self._status):
            if event and self._recording_of(event) is self._present:
                self._write(self._present, dataclasses.replace(event, time=visit.time))

    def _write(self, recording: _Recording, event: Event) -> None:
        for item in recording.maker.items_of(event):
            self._store.add(recording.file, item)

    def _start_or_stop_sound(self, group: asyncio.TaskGroup) -> None:
        wanted = self._present
        paused = self._status is not None and self._status.state in ("paused", "resting")
        if wanted and (paused or wanted.file.removed or not wanted.maker.start.keeps_audio):
            wanted = None
        if self._sound_task and self._sound_task[0] is not wanted:
            self._sound_task[1].cancel()
            self._sound_task = None
        if wanted and self._sound and not self._sound_task:
            keep = partial(self._store.add, wanted.file)
            work = record_sound(self._sound, wanted.maker.began, keep, self._bus)
            self._sound_task = wanted, group.create_task(work)
