"""Where things lie in the records folder, and how they are created and removed."""

import contextlib
import errno
import hashlib
import os
import re
import secrets
import threading
import time
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from robot_controller.concurrency import in_daemon_thread
from robot_controller.records.disks import disk_is_away

RECORD_NAME = re.compile(r"(\d{8}T\d{6}Z)-\w+\.jsonl")
PICTURE_NAME = re.compile(r"[0-9a-f]{20}\.jpg")
ASSIGNMENT = "assignment.json"
SESSIONS = "sessions.json"
STUDY_FILES = (ASSIGNMENT, SESSIONS)
"""What a study keeps in a participant's folder, beside their records."""
LOCK_SECONDS = 4.0
IDENTITY = ".identity"
"""A file that tells the records folder from an empty mount point, or from another in its place."""

_in_use: Counter[Path] = Counter()
"""The roots that this process is recording to. Whoever writes there must not make one anew."""


class FolderGone(OSError):
    """The records folder was there, and is not now."""


@dataclass(frozen=True)
class Folder:
    """The records folder."""

    root: Path

    @property
    def anonymous(self) -> Path:
        return self.root / "anonymous"

    @property
    def participants(self) -> Path:
        return self.root / "participants"

    @property
    def robots(self) -> Path:
        return self.root / "robots"

    @property
    def erasures(self) -> Path:
        return self.root / ".erased"

    def of(self, participant: str) -> Path:
        return self.participants / file_name(participant)

    def record(self, participant: str | None, started: float, visit: str) -> Path:
        parent = self.anonymous if participant is None else self.of(participant)
        return parent / f"{visit_name(started, visit)}.jsonl"

    def make(self, folder: Path) -> None:
        """Create the root, or a folder within it. Each new level is private.

        Raises `FolderGone` as `check` does: what was written to a new root would be hidden when
        the disk came back.
        """
        if folder != self.root:
            self.make(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)
        else:
            self.check()
            if not _in_use[self.root]:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def check(self) -> None:
        """Raise `FolderGone` if the root is missing while it is in use, or with its whole disk."""
        if _in_use[self.root] or disk_is_away(self.root):
            self.identity()

    def take_into_use(self) -> None:
        """Create the root if need be. From now until `release`, it is missed if it goes."""
        self.make(self.root)
        with (
            contextlib.suppress(FileExistsError),
            open(self.root / IDENTITY, "xb", opener=private) as file,
        ):
            file.write(secrets.token_hex(8).encode())
        _in_use[self.root] += 1

    def release(self) -> None:
        _in_use[self.root] -= 1

    def identity(self) -> bytes:
        try:
            return (self.root / IDENTITY).read_bytes()
        except FileNotFoundError:
            raise FolderGone(errno.ENODEV, "the folder or its disk has gone") from None

    def note_erasure(self, participant: str) -> None:
        """Tell controllers that still hold a visit of theirs. An empty file fits on a full disk."""
        self.erasures.mkdir(mode=0o700, exist_ok=True)
        (self.erasures / f"{_digest(tidy_id(participant))}-{time.time_ns()}").touch(0o600)

    def was_erased(self, participant: str, since: float) -> bool:
        """An erasure that lies ahead, as after the clock was put back, does not count."""
        notes = self._erasure_notes(_digest(tidy_id(participant)))
        return any(since <= moment <= time.time() for moment in notes.values())

    def forget_erasures(self, before: float) -> None:
        for note, moment in self._erasure_notes("*").items():
            if moment < before:
                note.unlink(missing_ok=True)

    def _erasure_notes(self, digest: str) -> dict[Path, float]:
        stamps = {note: note.name.partition("-")[2] for note in self.erasures.glob(f"{digest}-*")}
        return {note: int(ns) / 1e9 for note, ns in stamps.items() if ns.isdecimal()}

    def locked(self) -> contextlib.AbstractContextManager[object]:
        """Keeps other threads and processes from changing participants' files. It blocks.

        The system releases it when its holder is killed. Raises `TimeoutError`.
        """
        from filelock import FileLock  # Slow to import, and only studies need it.

        return FileLock(self.participants / ".lock", timeout=LOCK_SECONDS, mode=0o600)


def file_name(text: str) -> str:
    """The letters help people find it; the hash keeps apart ids that a disk would confuse."""
    letters = re.sub(r"[^A-Za-z0-9]+", "_", text)[:24]
    return f"{letters}-{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def tidy_id(participant: str) -> str:
    """The id as a command takes it. Release 0.1.0 stored ids just as they were typed."""
    return unicodedata.normalize("NFC", participant.strip())


def same_id(stored: str | None, participant: str) -> bool:
    return stored is not None and tidy_id(stored) == tidy_id(participant)


def stamp(moment: float) -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(moment))


def visit_name(started: float, visit: str) -> str:
    """Sorts by time and, unlike a bare id such as `12e34567`, never passes for a number."""
    return f"{stamp(started)}-{visit}"


def frames_folder(record: Path) -> Path:
    return record.with_suffix(".frames")


def sound_file(record: Path) -> Path:
    return record.with_suffix(".wav")


def picture_files(record: Path) -> list[Path]:
    return [
        file for file in frames_folder(record).glob("*.jpg") if PICTURE_NAME.fullmatch(file.name)
    ]


def remove_record(record: Path) -> int:
    """Delete a record with its sound and pictures, and count those. Other people's files stay."""
    pictures = picture_files(record)
    for file in [*pictures, sound_file(record), record]:
        file.unlink(missing_ok=True)
    remove_if_empty(frames_folder(record))
    return len(pictures)


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def private(path: str, flags: int) -> int:
    """An `opener` for `open` that creates files for their owner alone."""
    return os.open(path, flags, 0o600)


async def last_try(write: Callable[[], object], seconds: float) -> None:
    """Give a write so long to finish, in real time, and leave it behind if the disk hangs."""

    def quietly() -> None:
        with contextlib.suppress(OSError):
            write()

    writer = threading.Thread(target=quietly, daemon=True)
    writer.start()
    await in_daemon_thread(lambda: writer.join(seconds))


def cause(error: OSError) -> str:
    """Without the file's name, which may hold a participant's id."""
    return error.strerror or "the disk is too slow, or another program holds the folder's lock"
