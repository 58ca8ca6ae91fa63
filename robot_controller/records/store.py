"""Gets records onto a disk that may be full, slow or gone, and never makes anyone wait."""

import asyncio
import contextlib
import tempfile
import threading
import time

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.records import RecordSettings
from robot_controller.content import Picture
from robot_controller.events import EventBus, Notice
from robot_controller.records import format as stored
from robot_controller.records.folder import Folder, cause
from robot_controller.records.record_file import RecordFile
from robot_controller.records.retention import Retention

MAX_WAITING_BYTES = 64_000_000
"""Of participants' records. Pictures may fill three quarters, so that words outlast them."""
MAX_ANONYMOUS_WAITING_BYTES = 8_000_000
RETRY_SECONDS = 1.0
SLOW_SECONDS = 5.0
CLOSING_SECONDS = 0.8


class Store:
    def __init__(self, settings: RecordSettings, bus: EventBus) -> None:
        self._bus = bus
        self._folder = Folder(settings.dir.absolute())
        self._unsaved: dict[RecordFile, None] = {}
        self._wanted = asyncio.Event()
        self._one_writer = threading.Lock()
        self._well: bool | None = None
        self._retention = Retention(self._folder, settings, bus)

    @property
    def is_behind(self) -> bool:
        return any(file.waiting_bytes or file.lost for file in self._unsaved)

    def open(self, start: stored.Start) -> RecordFile | None:
        """None if so much is waiting for the disk that this visit cannot be kept."""
        file = RecordFile(self._folder, start)
        if not self._has_room(file):
            if not file.anonymous:
                self._bus.publish(Notice("This visit is not recorded: the disk is still failing."))
            return None
        self._queue(file)
        return file

    def add(self, file: RecordFile, item: stored.Line | Picture) -> None:
        if file.removed:
            return
        if self._has_room(file, share=0.75 if isinstance(item, Picture) else 1):
            file.add(item)
        else:
            file.lost += 1
        self._queue(file)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._retention.run())
            while True:
                self._wanted.clear()
                await (self._wanted.wait() if await self._save() else asyncio.sleep(RETRY_SECONDS))

    async def close(self) -> None:
        """A last, short try, once `run` is cancelled."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                while self._unsaved and await self._save():
                    pass
        if self.is_behind:
            self._bus.report("records", False, "Stopped before the last records could be written.")

    def _has_room(self, file: RecordFile, share: float = 1) -> bool:
        limit = MAX_ANONYMOUS_WAITING_BYTES if file.anonymous else MAX_WAITING_BYTES
        alike = (each for each in self._unsaved if each.anonymous == file.anonymous)
        return sum(each.waiting_bytes for each in alike) < limit * share

    def _queue(self, file: RecordFile) -> None:
        self._unsaved[file] = None
        self._wanted.set()

    async def _save(self) -> bool:
        files = list(self._unsaved)
        anonymous_bytes = sum(file.waiting_bytes for file in files if file.anonymous)
        slow = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._report, TimeoutError())
        try:
            error = await in_daemon_thread(lambda: self._write(files))
        finally:
            slow.cancel()
        for file in files:
            self._settle(file)
        if error is None:
            self._retention.grew(anonymous_bytes)
        self._report(error)
        return error is None

    def _write(self, files: list[RecordFile]) -> OSError | None:
        """One file's trouble does not hold up the others."""
        error = None
        with self._one_writer:
            for write in [file.save for file in files] or [self._probe]:
                try:
                    write()
                except OSError as trouble:
                    error = trouble
        return error

    def _probe(self) -> None:
        """So that a bad folder is known before the first participant sits down."""
        self._folder.make(self._folder.root)
        with tempfile.TemporaryFile(dir=self._folder.root) as file:
            file.write(b"\n")

    def _settle(self, file: RecordFile) -> None:
        if file.waiting_bytes:
            return
        del self._unsaved[file]
        if file.removed and not file.anonymous:
            self._bus.publish(Notice("A record was erased, so no more of that visit is kept."))
        elif file.lost and not file.removed:
            file.add(stored.Lost(time=time.time(), count=file.lost))
            file.lost = 0
            self._queue(file)

    def _report(self, error: OSError | None) -> None:
        root = self._folder.root
        if error is None:
            self._bus.report("records", True, str(root))
        elif self._well is not False:
            self._bus.report(
                "records",
                False,
                f"Cannot write records to {root}: {cause(error)}. Check its free space and "
                "permissions, and do not stop the controller: records wait in its memory.",
            )
        self._well = error is None
