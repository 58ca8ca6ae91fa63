"""Removes everything of one participant."""

import contextlib
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from robot_controller.records.folder import (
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
from robot_controller.records.restart import RESTART_SUFFIX, remove_participant

_DRAFT = re.compile(r"\.(.+)\.\w+")
"""What a kill leaves of a file that `replacing` was writing."""


@dataclass
class Erasure:
    """What erasing a participant removed, and what it left."""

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
    spellings, theirs, restart_files = {participant, tidy_id(participant)}, [], []
    paths = list(files_in(folder.root))
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            if _drafted(path).endswith(RESTART_SUFFIX):
                restart_files.append(path)
            elif (owner := _owner(path)) is None:
                continue
            elif same_id(owner, participant):
                spellings.add(owner)
                theirs.append(path)
            elif _loosely(owner) == _loosely(participant):
                done.similar.add(owner)
    homes = {folder.of(spelling) for spelling in spellings}
    names = {home.name for home in homes}
    # A file manager adds to the name of a copy, as in "P01-629f4cf9337b0d0c (2)".
    homes |= {path.parent for path in paths if any(name in path.parent.name for name in names)}

    folder.make(folder.participants)
    with folder.locked():
        theirs += (path for home in homes for path in _files_in_home(home, participant))
        for path in sorted({path.parent.resolve() / path.name: path for path in theirs}.values()):
            _remove(path, done)
        done.mentions = [path for path in restart_files if remove_participant(path, participant)]
        for home in homes:
            remove_if_empty(home)
        folder.note_erasure(participant)
    places = {*homes, *map(frames_folder, done.records)}
    done.left = sorted({path for place in places for path in place.rglob("*") if path.is_file()})
    return done


def _files_in_home(home: Path, participant: str) -> Iterator[Path]:
    """These go by name, since a kill can leave a record with no first line, or a draft."""
    for path in home.glob("*"):
        file = path.with_suffix(".jsonl") if path.suffix in (".frames", ".wav") else path
        is_ours = _drafted(file) in STUDY_FILES or RECORD_NAME.fullmatch(file.name)
        if is_ours and same_id(_owner(file) or participant, participant):
            yield file


def _remove(path: Path, done: Erasure) -> None:
    if _drafted(path) in STUDY_FILES:
        path.unlink(missing_ok=True)
        done.others.append(path)
        return
    if sound_file(path).exists():
        done.sounds.append(sound_file(path))
    done.records[path] = remove_record(path)


def _drafted(path: Path) -> str:
    """The file's name or, for a draft, the name that it was to take."""
    draft = _DRAFT.fullmatch(path.name)
    return draft[1] if draft else path.name


def _owner(path: Path) -> str | None:
    header = None
    if _drafted(path) in STUDY_FILES:
        with contextlib.suppress(ValueError):
            header = json.loads(path.read_bytes())
    elif path.suffix == ".jsonl" and path.is_file():
        header = read_header(path)
    owner = header.get("participant") if isinstance(header, dict) else None
    return str(owner) if owner else None


def _loosely(participant: str) -> str:
    letters = unicodedata.normalize("NFKD", participant).casefold()
    return "".join(letter for letter in letters if letter.isalnum() and letter != "0")
