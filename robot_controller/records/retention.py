"""Bounds the age and size of anonymous records, and the age of notes of erasures."""

import asyncio
import contextlib
import json
import time
from datetime import datetime
from pathlib import Path

from robot_controller.concurrency import in_daemon_thread, wait_at_most
from robot_controller.config.records import RecordSettings
from robot_controller.events import EventBus, Notice
from robot_controller.records.folder import (
    RECORD_NAME,
    Folder,
    cause,
    picture_files,
    private,
    remove_record,
    stamp,
)
from robot_controller.records.reading import RecordError, read_start

_HOUR = 3600
_DAY = 86_400
_LONGEST_STOP = 30 * _DAY
_DOUBT_DAYS = 7
_ERASURE_NOTE_DAYS = 30
_LEAPT = (
    "The date has moved on by {:.0f} days at once. In case the computer's clock is wrong, "
    f"anonymous records are not counted as that much older for {_DOUBT_DAYS} days."
)


class _Calendar:
    """Tells the time by which records age. A leap forward counts only once it has lasted a week.

    What it last saw is in a file, so that a restart does not make a wrong date look right.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._seen: float | None = None
        self._leapt_at = 0.0
        self.leap = 0.0
        """The seconds that are in doubt."""

    def read(self, newest_record: float | None) -> float:
        """Call it at least every few hours. It blocks."""
        present, longest = time.time(), _DAY
        if self._seen is None:
            self._seen, longest = newest_record or present, _LONGEST_STOP
            with contextlib.suppress(OSError, ValueError, TypeError):
                kept = map(float, json.loads(self._file.read_bytes()))
                self._seen, self._leapt_at, self.leap = kept
        if not 0 <= present - self._leapt_at < _DOUBT_DAYS * _DAY:
            self.leap = 0.0
        if present - self._seen > longest:
            self._leapt_at, self.leap = present, self.leap + present - self._seen
        self._seen = present
        if newest_record is not None:
            # A full disk is no reason to keep old records.
            with contextlib.suppress(OSError), open(self._file, "w", opener=private) as file:
                json.dump([present, self._leapt_at, self.leap], file)
        return present - self.leap


class Retention:
    """Prunes at the start, every hour, and whenever a hundredth of the cap has been written."""

    def __init__(self, folder: Folder, settings: RecordSettings, bus: EventBus) -> None:
        self._folder = folder
        self._bus = bus
        self._max_seconds = settings.anonymous_days * _DAY
        self._max_bytes = settings.anonymous_megabytes * 1e6
        self._calendar = _Calendar(folder.anonymous / ".clock")
        self._growth = 0
        self._due = asyncio.Event()

    def grew(self, by_bytes: int) -> None:
        self._growth += by_bytes
        if self._growth > self._max_bytes / 100:
            self._due.set()

    async def run(self) -> None:
        while True:
            self._growth = 0
            self._due.clear()
            doubted = self._calendar.leap
            try:
                if await in_daemon_thread(self.prune) and not doubted:
                    self._bus.publish(Notice(_LEAPT.format(self._calendar.leap / _DAY)))
            except OSError as error:
                problem = f"Cannot delete old records in {self._folder.anonymous}: {cause(error)}."
                self._bus.publish(Notice(problem))
            await wait_at_most(self._due, _HOUR)

    def prune(self) -> bool:
        """Only a file with our kind of name and an anonymous first line is ours to delete.

        Returns whether there are records, and the date is in doubt.
        """
        files = self._folder.anonymous.glob("*.jsonl")
        records = sorted((file for file in files if RECORD_NAME.fullmatch(file.name)), reverse=True)
        newest = None
        with contextlib.suppress(IndexError, ValueError):
            newest = datetime.fromisoformat(records[0].name.partition("-")[0]).timestamp()
        today = self._calendar.read(newest)
        self._folder.forget_erasures(before=today - _ERASURE_NOTE_DAYS * _DAY)
        oldest_kept = stamp(max(0, today - self._max_seconds))
        room = self._max_bytes
        for record in records:
            # Another controller may prune it first, and a later release may have written it.
            with contextlib.suppress(FileNotFoundError, RecordError):
                size = sum(file.stat().st_size for file in [record, *picture_files(record)])
                if size <= room and record.name >= oldest_kept:
                    room -= size
                elif (start := read_start(record)) and start.participant is None:
                    remove_record(record)
                    room = 0
        return bool(records and self._calendar.leap)
