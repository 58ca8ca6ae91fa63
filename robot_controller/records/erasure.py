"""Removes everything of one participant."""

import contextlib
import json
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from robot_controller.records.folder import (
    ASSIGNMENT,
    RECORD_NAME,
    STUDY_FILES,
    Folder,
    frames_folder,
    remove_if_empty,
    remove_record,
    same_id,
    sound_file,
    tidy_id,
)
from robot_controller.records.reading import files_in, read_header
from robot_controller.records.restart import remove_from_standing

_DRAFT = re.compile(r"\.(.+)\.\w+")
"""What a kill leaves of a file that `replacing` was writing."""


@dataclass
class Erasure:
    records: dict[Path, int] = field(default_factory=dict)
    """Each with its number of pictures."""
    sounds: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    """The study's files on them, such as their assignment."""
    mentions: list[Path] = field(default_factory=list)
    """Robots' files, which named them as the one whose visit was in progress."""
    left: list[Path] = field(default_factory=list)
    """Files among theirs that the controller did not write."""
    similar: set[str] = field(default_factory=set)
    """Other participants, whose ids differ only in case, punctuation, accents or leading zeros."""


def erase(folder: Folder, participant: str) -> Erasure:
    """A visit that is in progress, or that waits in a controller's memory, is not written later."""
    done = Erasure()
    spellings, strays, standings = {participant, tidy_id(participant)}, [], []
    paths = list(files_in(folder.root))
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            if _drafted(path).endswith(".standing.json"):
                standings.append(path)
            elif (owner := _owner(path)) is None:
                continue
            elif same_id(owner, participant):
                spellings.add(owner)
                strays += [path] if path.suffix == ".jsonl" else []
            elif _loosely(owner) == _loosely(participant):
                done.similar.add(owner)
    homes = {folder.of(spelling) for spelling in spellings}
    names = {home.name for home in homes}
    homes |= {path.parent for path in paths if path.parent.name in names}  # Copies of them.

    folder.make(folder.participants)
    with folder.locked():
        for each in homes:
            _clear(each, participant, done)
        for path in strays:
            if path not in done.records:
                _remove(path, done)
        done.mentions = [path for path in standings if remove_from_standing(path, participant)]
        for each in homes:
            remove_if_empty(each)
        folder.note_erasure(participant)
    places = {*homes, *map(frames_folder, done.records)}
    done.left = sorted({path for place in places for path in place.rglob("*") if path.is_file()})
    return done


def _clear(home: Path, participant: str, done: Erasure) -> None:
    """By name as well, since a kill can leave a record with no first line, or a draft."""
    for path in sorted(home.glob("*")):
        record = path.with_suffix(".jsonl") if path.suffix in (".frames", ".wav") else path
        if _drafted(path) in STUDY_FILES:
            path.unlink()
            done.others.append(path)
        elif RECORD_NAME.fullmatch(record.name) and record not in done.records:
            owner = _owner(record)
            if owner is None or same_id(owner, participant):
                _remove(record, done)


def _remove(record: Path, done: Erasure) -> None:
    if sound_file(record).exists():
        done.sounds.append(sound_file(record))
    done.records[record] = remove_record(record)


def _drafted(path: Path) -> str:
    """The file's name or, for a draft, the name that it was to take."""
    draft = _DRAFT.fullmatch(path.name)
    return draft[1] if draft else path.name


def _owner(path: Path) -> str | None:
    header = None
    if path.name == ASSIGNMENT:
        with contextlib.suppress(ValueError):
            header = json.loads(path.read_bytes())
    elif path.suffix == ".jsonl" and path.is_file():
        header = read_header(path)
    owner = header.get("participant") if isinstance(header, dict) else None
    return str(owner) if owner else None


def _loosely(participant: str) -> str:
    letters = unicodedata.normalize("NFKD", participant).casefold()
    return "".join(letter for letter in letters if letter.isalnum() and letter != "0")
