"""One visit's file, and what is still waiting to be written to it."""

import contextlib
import os
from collections import deque

from robot_controller.content import Picture
from robot_controller.records import format as stored
from robot_controller.records.folder import Folder, frames_folder, private, sound_file
from robot_controller.records.sound import Stretch, write_wav

Item = stored.Line | Picture | Stretch


class RecordFile:
    """The event loop calls `add`, which never touches the disk; one thread calls `save`.

    Each counter has a single writer, and the queues are safe to share, so neither waits.
    """

    def __init__(self, folder: Folder, start: stored.Start) -> None:
        self.anonymous = start.participant is None
        self.removed = False
        """Its file was erased, so nothing more of this visit may be stored."""
        self.moved = False
        """Another folder took the place of the one that holds its beginning."""
        self.lost = 0
        """Items that there was no room for, and that no line owns up to yet."""
        self.latest = start.time
        """The time of its last line."""
        self._folder = folder
        self._start = start
        self._path = folder.record(start.participant, start.time, start.visit)
        self._lines: deque[bytes] = deque()
        self._pictures: deque[Picture] = deque()
        self._sound: deque[Stretch] = deque()
        self._added_bytes = self._saved_bytes = self._length = self._saved_lines = 0
        self._added_milestones = self._saved_milestones = 0
        self._disk: bytes | None = None
        """The identity of the folder in which its file was created."""
        self._heading = b""
        self.add(start)

    @property
    def waiting_bytes(self) -> int:
        return 0 if self.removed else self._added_bytes - self._saved_bytes

    def add(self, item: Item) -> None:
        if isinstance(item, Picture):
            self._added_bytes += len(item.jpeg)
            self._pictures.append(item)
        elif isinstance(item, Stretch):
            self._added_bytes += len(item.frames)
            self._sound.append(item)
        else:
            line = stored.encode(item)
            self.latest = item.time
            self._added_bytes += len(line)
            self._lines.append(line)
            self._added_milestones += isinstance(item, stored.Turn | stored.End)

    def save(self) -> None:
        """Write what is waiting, or raise `OSError` and keep it waiting."""
        disk = self._folder.identity()
        shelf = self._folder.anonymous if self.anonymous else self._folder.participants
        if self._disk is not None and (disk != self._disk or not shelf.is_dir()):
            self._follow_to(disk)
        self._folder.make(shelf)
        with contextlib.nullcontext() if self.anonymous else self._folder.locked():
            if self._disk is None and self._was_erased():
                self.removed = True
                return
            try:
                self._save_lines(disk)
                self._save_pictures()
                self._save_sound()
            except FileNotFoundError:
                # Only erasing takes the file and leaves all that is around it.
                if self._folder.identity() != self._disk or self._path.exists():
                    raise
                self.removed = True

    def _was_erased(self) -> bool:
        participant = self._start.participant
        return participant is not None and self._folder.was_erased(participant, self._start.time)

    def _follow_to(self, disk: bytes) -> None:
        """Go on in the folder that is there now: in a copy of the file, or else in a new one."""
        if self._path.exists():
            self._disk = disk
            return
        self._disk, self._length = None, 0
        if self._saved_lines:
            self.moved = True
            lost = stored.Lost(time=self.latest, count=self._saved_lines - 1)
            self._heading = stored.encode(self._start) + stored.encode(lost)

    def _save_lines(self, disk: bytes) -> None:
        milestones, lines = self._added_milestones, self._lines.copy()
        # Only the first opening may create the file, or an erased record would come back.
        is_new = self._disk is None
        if is_new:
            self._folder.make(self._path.parent)
        with open(self._path, "xb" if is_new else "r+b", opener=private) as file:
            self._disk = disk
            # A write that failed half-way is repeated over itself, so no torn line is left behind.
            file.seek(self._length)
            written = file.write(self._heading + b"".join(lines))
            file.flush()
            if written and (not self.anonymous or milestones != self._saved_milestones):
                os.fsync(file.fileno())
        for _ in lines:
            self._saved_bytes += len(self._lines.popleft())
        self._saved_lines += len(lines)
        self._length += written
        self._heading, self._saved_milestones = b"", milestones

    def _save_pictures(self) -> None:
        folder = frames_folder(self._path)
        for picture in self._pictures.copy():
            folder.mkdir(mode=0o700, exist_ok=True)
            with open(folder / f"{picture.id}.jpg", "wb", opener=private) as file:
                file.write(picture.jpeg)
            self._pictures.popleft()
            self._saved_bytes += len(picture.jpeg)

    def _save_sound(self) -> None:
        if stretches := self._sound.copy():
            write_wav(sound_file(self._path), stretches)
            for _ in stretches:
                self._saved_bytes += len(self._sound.popleft().frames)
