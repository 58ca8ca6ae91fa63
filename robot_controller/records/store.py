"""Gets records onto a disk that may be full, slow or gone, and never makes anyone wait."""

import asyncio
import tempfile
import threading
from functools import partial

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.records import RecordSettings
from robot_controller.content import Picture
from robot_controller.events import EventBus, Notice
from robot_controller.records import format as stored
from robot_controller.records.disks import remember_disk
from robot_controller.records.folder import IDENTITY, Folder, FolderGone, cause, last_try
from robot_controller.records.reading import RecordError
from robot_controller.records.record_file import Item, RecordFile
from robot_controller.records.retention import Retention
from robot_controller.records.sound import Stretch

MAX_WAITING_BYTES = 64_000_000
"""Of participants' records."""
_SHARES: dict[type, float] = {Stretch: 0.5, Picture: 0.75, stored.End: 2}
"""How much of that each may fill. Words outlast the rest, and a withdrawal is always marked."""
MAX_ANONYMOUS_WAITING_BYTES = 8_000_000
RETRY_SECONDS = 1.0
SLOW_SECONDS = 5.0
CLOSING_SECONDS = 3.0
_HIDDEN = (
    "A disk has been mounted over {}, and hides the records that were written there before. "
    "With the controller stopped, unmount it, move those away, and copy them into a subfolder."
)


class Store:
    """The records that wait for the disk, within a bound, and the task that writes them."""

    def __init__(self, settings: RecordSettings, bus: EventBus) -> None:
        self._bus = bus
        self._folder = Folder(settings.dir.absolute())
        self._unsaved: dict[RecordFile, None] = {}
        self._wanted = asyncio.Event()
        self._one_writer = threading.Lock()
        self._has_folder = self._has_lost = self._hides_records = False
        self._identity: bytes | None = None
        self._retention = Retention(self._folder, settings, bus)

    @property
    def is_behind(self) -> bool:
        return any(file.waiting_bytes or file.lost for file in self._unsaved)

    def open(self, start: stored.Start) -> RecordFile | None:
        """None if so much is waiting for the disk that this visit cannot be kept."""
        file = RecordFile(self._folder, start)
        if not self._has_room(file):
            self._has_lost = True
            if not file.anonymous:
                self._bus.publish(Notice("This visit is not recorded: the disk is still failing."))
            return None
        self._queue(file)
        return file

    def add(self, file: RecordFile, item: Item) -> None:
        if file.removed:
            return
        if self._has_room(file, _SHARES.get(type(item), 1)):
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
        """A last, short try, once `run` is cancelled. Raises `RecordError` if anything is lost."""
        try:
            for _ in range(2):  # The second is for lines that own up to a loss.
                if not (files := list(self._unsaved)):
                    break
                await last_try(partial(self._write, files), CLOSING_SECONDS)
                failed = any(file.waiting_bytes for file in files)
                for file in files:
                    self._settle(file)
                if failed:
                    break
        finally:
            if self._has_folder:
                self._has_folder = False
                self._folder.release()
        root = self._folder.root
        if self.is_behind:
            self._bus.report("records", False, "Stopped before the last records could be written.")
            raise RecordError(f"The last records could not be written to {root}, and are lost.")
        if self._has_lost:
            raise RecordError(f"The records in {root} lack what was lost while its disk failed.")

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
        if self._hides_records:
            self._hides_records = False
            self._bus.publish(Notice(_HIDDEN.format(self._folder.root)))
        self._report(error)
        return error is None

    def _write(self, files: list[RecordFile]) -> OSError | None:
        """One file's trouble does not hold up the others."""
        error = None
        with self._one_writer:
            for write in [file.save for file in files] or [self._probe]:
                try:
                    self._find_folder()
                    write()
                except OSError as trouble:
                    error = trouble
        return error

    def _find_folder(self) -> None:
        if not self._has_folder:
            self._folder.take_into_use()
            self._has_folder = True
        if (identity := self._folder.identity()) != self._identity:
            self._identity = identity
            self._hides_records |= remember_disk(self._folder.root, identity)

    def _probe(self) -> None:
        """So that a bad folder is known before the first participant sits down."""
        self._folder.make(self._folder.root)
        with tempfile.TemporaryFile(dir=self._folder.root) as file:
            file.write(b"\n")

    def _settle(self, file: RecordFile) -> None:
        self._has_lost |= not file.removed and (file.moved or file.lost > 0)
        if file.waiting_bytes:
            return
        del self._unsaved[file]
        if file.removed and not file.anonymous:
            self._bus.publish(Notice("A record was erased, so no more of that visit is kept."))
        elif file.lost and not file.removed:
            file.add(stored.Lost(time=file.latest, count=file.lost))
            file.lost = 0
            self._queue(file)

    def _report(self, error: OSError | None) -> None:
        root = self._folder.root
        if error is None:
            self._bus.report("records", True, str(root))
        elif (known := self._bus.health.get("records")) is None or known.ok:
            fix = "Check its free space and permissions"
            if isinstance(error, FolderGone):
                fix = f"Put it back or, to start a new one, create it with a file named {IDENTITY}"
            self._bus.report(
                "records",
                False,
                f"Cannot write records to {root}: {cause(error)}. {fix}. "
                "Do not stop the controller: records wait in its memory.",
            )
