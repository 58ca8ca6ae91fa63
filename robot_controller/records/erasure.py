"""Removes everything of one participant."""

import contextlib
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from robot_controller.records.folder import (
    ASSIGNMENT,
    RECORD_NAME,
    Folder,
    frames_folder,
    remove_if_empty,
    remove_record,
)
from robot_controller.records.reading import files_in, read_header


@dataclass
class Erasure:
    records: dict[Path, int] = field(default_factory=dict)
    """Each with its number of pictures."""
    assignments: list[Path] = field(default_factory=list)
    left: list[Path] = field(default_factory=list)
    """Files among theirs that the controller did not write."""
    similar: set[str] = field(default_factory=set)
    """Other participants, whose ids differ only in case, spacing, accents or leading zeros."""


def erase(folder: Folder, participant: str) -> Erasure:
    """A recorder that finds its file gone stops, so a visit in progress does not reappear."""
    done = Erasure()
    home = folder.of(participant)
    homes, strays = {home}, []
    for path in files_in(folder.root):
        with contextlib.suppress(FileNotFoundError):
            owner = _owner(path)
            if owner == participant:
                strays.append(path)
            elif owner is not None and _loosely(owner) == _loosely(participant):
                done.similar.add(owner)
        if path.parent.name == home.name:  # A copy of their folder.
            homes.add(path.parent)

    with folder.locked() if folder.participants.is_dir() else contextlib.nullcontext():
        for each in homes:
            _clear(each, participant, done)
        for path in strays:
            if path not in done.records:
                done.records[path] = remove_record(path)
        for each in homes:
            remove_if_empty(each)
    places = {*homes, *map(frames_folder, done.records)}
    done.left = sorted({path for place in places for path in place.rglob("*") if path.is_file()})
    return done


def _clear(home: Path, participant: str, done: Erasure) -> None:
    """By name as well, since a kill can leave a record with no first line, or a draft."""
    for path in sorted(home.glob("*")):
        record = path.with_suffix(".jsonl") if path.suffix == ".frames" else path
        if path.name == ASSIGNMENT or path.name.startswith(f".{ASSIGNMENT}."):
            path.unlink()
            done.assignments.append(path)
        elif (
            RECORD_NAME.fullmatch(record.name)
            and record not in done.records
            and _owner(record) in (participant, None)
        ):
            done.records[record] = remove_record(record)


def _owner(path: Path) -> str | None:
    header = read_header(path) if path.suffix == ".jsonl" and path.is_file() else None
    return str(header["participant"]) if header and header.get("participant") else None


def _loosely(participant: str) -> str:
    letters = unicodedata.normalize("NFKD", participant).casefold()
    return "".join(letter for letter in letters if letter.isalnum() and letter != "0")
