"""Remembers where a records folder's disk was mounted, since a mount point looks like a folder."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from robot_controller.state import state_folder


class _Place(NamedTuple):
    mount: str
    identity: str


def disk_is_away(root: Path) -> bool:
    """Whether nothing is mounted where the folder's disk last was."""
    last = _last_place(root)
    return last is not None and not os.path.ismount(last.mount)


def remember_disk(root: Path, identity: bytes) -> bool:
    """Note where the folder is, and say whether its disk was mounted over the last one used."""
    real, last = root.resolve(), _last_place(root)
    mount = next(filter(os.path.ismount, (real, *real.parents)), Path(real.anchor))
    if (place := _Place(str(mount), identity.hex())) != last:
        with contextlib.suppress(OSError):  # A home that cannot be written is no reason to stop.
            state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            _file_for(root).write_text(json.dumps(place), "utf-8")
    return bool(last and last.identity != place.identity and Path(last.mount) in mount.parents)


def _last_place(root: Path) -> _Place | None:
    try:
        return _Place(*json.loads(_file_for(root).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _file_for(root: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(os.path.abspath(root))).hexdigest()
    return state_folder() / f"disk-{digest[:16]}.json"
