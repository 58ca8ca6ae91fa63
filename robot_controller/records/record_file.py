"""One visit's file, and what is still waiting to be written to it."""

import contextlib
import os
from collections import deque

from robot_controller.content import Picture
from robot_controller.records import format as stored
from robot_controller.records.folder import Folder, frames_folder, private


class RecordFile:
    """The event loop calls `add`, which never touches the disk; one thread calls `save`.

    Each counter has a single writer, and the queues are safe to share, so neither waits.
    """

    def __init__(self, folder: Folder, start: stored.Start) -> None:
        self.anonymous = start.participant is None
        self.removed = False
        """Its file was erased, so nothing more of this visit may be stored."""
        self.lost = 0
        """Lines and pictures that there was no room for, and that no line owns up to yet."""
        self._folder = folder
        self._path = folder.record(start.participant, start.time, start.visit)
        self._lines: deque[bytes] = deque()
        self._pictures: deque[Picture] = deque()
        self._added_bytes = self._saved_bytes = self._length = 0
        self._added_milestones = self._saved_milestones = 0
        self._has_folder = self._has_file = False
        self.add(start)

    @property
    def waiting_bytes(self) -> int:
        return 0 if self.removed else self._added_bytes - self._saved_bytes

    def add(self, item: stored.Line | Picture) -> None:
        if isinstance(item, Picture):
            self._added_bytes += len(item.jpeg)
            self._pictures.append(item)
        else:
            line = stored.encode(item)
            self._added_bytes += len(line)
            self._lines.append(line)
            self._added_milestones += isinstance(item, stored.Turn | stored.End)

    def save(self) -> None:
        """Write what is waiting, or raise `OSError` and keep it waiting."""
        if not self._has_folder:
            self._folder.make(self._path.parent)
            self._has_folder = True
        shelf = self._folder.anonymous if self.anonymous else self._folder.participants
        shelf.stat()  # Erasing leaves this. Without it the disk has gone, and may come back.
        with contextlib.nullcontext() if self.anonymous else self._folder.locked():
            try:
                self._save_lines()
                self._save_pictures()
            except FileNotFoundError:
                shelf.stat()
                self.removed = True

    def _save_lines(self) -> None:
        milestones, lines = self._added_milestones, self._lines.copy()
        # Only the first opening may create the file, or an erased record would come back.
        with open(self._path, "r+b" if self._has_file else "xb", opener=private) as file:
            self._has_file = True
            # A write that failed half-way is repeated over itself, so no torn line is left behind.
            file.seek(self._length)
            written = file.write(b"".join(lines))
            file.flush()
            if milestones != self._saved_milestones:
                os.fsync(file.fileno())
        for _ in lines:
            self._lines.popleft()
        self._length += written
        self._saved_bytes += written
        self._saved_milestones = milestones

    def _save_pictures(self) -> None:
        folder = frames_folder(self._path)
        for picture in self._pictures.copy():
            folder.mkdir(mode=0o700, exist_ok=True)
            with open(folder / f"{picture.id}.jpg", "wb", opener=private) as file:
                file.write(picture.jpeg)
            self._pictures.popleft()
            self._saved_bytes += len(picture.jpeg)
