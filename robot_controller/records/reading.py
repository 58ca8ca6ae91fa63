"""Finds records and reads them back, a line at a time."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from robot_controller.content import Picture
from robot_controller.errors import ControllerError
from robot_controller.records import format as stored
from robot_controller.records.folder import (
    PICTURE_NAME,
    RECORD_NAME,
    frames_folder,
    tidy_id,
    visit_name,
)

T = TypeVar("T")
L = TypeVar("L", bound=stored.Line)
Warn = Callable[[str], None]
_MAX_START_BYTES = 8_000_000
# How we begin each type of line, so that those of no interest need no parsing.
_OPENINGS = {f'{{"type":"{name}"'.encode(): kind for name, kind in stored.LINE_TYPES.items()}


class RecordError(ControllerError):
    """A record cannot be used."""


@dataclass(frozen=True, slots=True)
class Record:
    """One visit's file and its heading. It is light enough to list by the hundred thousand."""

    path: Path
    name: str
    started: float
    participant: str | None
    condition: str | None
    keeps_text: bool
    keeps_frames: bool
    utc_offset: int | None
    session: int | None
    order: Sequence[str]
    factors: Mapping[str, str]
    warn: Warn = field(compare=False)
    withdrawn: bool = False
    """Their consent was withdrawn in the course of it."""

    @property
    def local_start(self) -> datetime:
        """By the robot's time zone or, as release 0.1.0 did not store that, by this computer's."""
        zone = None if self.utc_offset is None else timezone(timedelta(seconds=self.utc_offset))
        return datetime.fromtimestamp(self.started, UTC).astimezone(zone)

    @property
    def is_of_first_release(self) -> bool:
        """Whether release 0.1.0 wrote it, which left much to be inferred."""
        return self.utc_offset is None

    def mentions(self, *words: bytes) -> bool:
        """A quick look for any of these in the file, to spare parsing it."""
        content = self.path.read_bytes()
        return any(word in content for word in words)

    def lines(self, *wanted: type[L]) -> Iterator[L]:
        """The lines of those types. A torn last line is passed over; other damage is warned of."""
        parsers = {kind: _parser(kind.type).validator for kind in wanted}
        with self.path.open("rb") as file:
            for number, text in enumerate(file, 1):
                try:
                    if (kind := _OPENINGS.get(text[: text.find(b",")])) is None:
                        # Another program saved the file, or a later release added this type.
                        text = text.removeprefix(codecs.BOM_UTF8)
                        kind = stored.LINE_TYPES.get(from_json(text)["type"])
                    if kind in parsers:
                        yield parsers[kind].validate_json(text)
                except (ValueError, LookupError, TypeError):
                    if text.endswith(b"\n") and text.strip():
                        self.warn(f"{self.path}, line {number} is damaged, and was left out.")

    def picture(self, name: stored.PictureName) -> Picture | None:
        """None if it was not kept, or not whole."""
        file = frames_folder(self.path) / f"{name.id}.jpg"
        if not (PICTURE_NAME.fullmatch(f"{name.id}.jpg") and file.is_file()):
            return None
        picture = Picture.of(file.read_bytes(), name.width, name.height)
        return picture if picture.id == name.id else None


def read_start(path: Path) -> stored.Start | None:
    """None if the file is no record, or was cut off within its first line."""
    header = read_header(path)
    if header is None:
        return None
    if isinstance(version := header.get("version"), int) and version > stored.VERSION:
        raise RecordError(
            f"{path} has record format {version}, and this release reads "
            f"{stored.VERSION}. Upgrade robot-controller."
        )
    try:
        start: stored.Start = _parser(stored.Start.type).validate_python(header)
    except ValidationError:
        return None
    return start


def read_header(path: Path) -> dict[str, object] | None:
    """The first line of a record of any version: all have `format` and `participant`."""
    with path.open("rb") as file:
        text = file.readline(_MAX_START_BYTES)
    try:
        header = from_json(text.removeprefix(codecs.BOM_UTF8))
    except ValueError:
        return None
    return header if isinstance(header, dict) and header.get("format") == stored.FORMAT else None


def open_record(path: Path, warn: Warn) -> Record | None:
    if (start := read_start(path)) is None:
        return None
    record = Record(
        path,
        visit_name(start.time, start.visit),
        start.time,
        start.participant and tidy_id(start.participant),
        start.condition,
        start.keeps_text,
        start.keeps_frames,
        start.utc_offset,
        start.session,
        start.order or (),
        start.factors or {},
        warn,
    )
    return replace(record, withdrawn=True) if _was_withdrawn(record) else record


def _was_withdrawn(record: Record) -> bool:
    if not record.mentions(b'"withdrawn"', b'"consent"'):
        return False
    has_ended = False
    for line in replace(record, warn=lambda text: None).lines(stored.End, stored.Action):
        match line:
            case stored.End(reason="withdrawn"):
                return True
            case stored.End():
                has_ended = True
            # Release 0.1.0 left only the command. Without its argument, its place tells.
            case stored.Action(command="consent", ok=True) if record.is_of_first_release:
                if not (line.arguments or {}).get("given", not has_ended):
                    return True
    return False


def files_in(root: Path) -> Iterator[Path]:
    """All but pictures, at any depth, since people merge and sort folders."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    def is_wanted(folder: str) -> bool:
        """A link may lead to a folder a second time, or in a circle."""
        if os.path.islink(folder):
            if any(map(Path(folder).resolve().is_relative_to, searched)):
                return False
            searched.append(Path(folder).resolve())
        return not folder.endswith(".frames")

    searched = [root.resolve()]
    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        folders[:] = [name for name in sorted(folders) if is_wanted(os.path.join(folder, name))]
        yield from (Path(folder, name) for name in sorted(files))


def find_records(root: Path, warn: Warn) -> list[Record]:
    """Oldest first. Of a record that is there twice, the longer copy."""
    records: dict[str, Record] = {}
    for path in files_in(root):
        if path.suffix != ".jsonl":
            continue
        try:
            record = open_record(path, warn)
        except FileNotFoundError:  # Pruned or erased this moment.
            continue
        if record is None:
            if RECORD_NAME.fullmatch(path.name) and path.stat().st_size:
                warn(f"The first line of {path} is damaged, so that visit was left out.")
        elif twin := records.get(record.name):
            records[record.name] = max(twin, record, key=lambda copy: copy.path.stat().st_size)
            warn(f"{twin.path} and {path} are the same visit, which was counted once.")
        else:
            records[record.name] = record
    return sorted(records.values(), key=lambda record: record.started)


def read_each(records: Iterable[Record], read: Callable[[Record], T]) -> Iterator[T]:
    """A running controller may prune a record at any moment, which is no reason to fail."""
    for record in records:
        try:
            yield read(record)
        except FileNotFoundError:
            record.warn(f"{record.path} was deleted meanwhile, and was left out.")


@cache
def _parser(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(stored.LINE_TYPES[name])
