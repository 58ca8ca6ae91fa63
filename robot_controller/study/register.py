"""Keeps each participant's group and sessions on disk.

They are files in that participant's own folder. There is no list beside them, so erasing a
participant leaves no trace and frees their place.
"""

import asyncio
import contextlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from robot_controller.atomic import replacing
from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError, UsageError
from robot_controller.records.folder import (
    ASSIGNMENT,
    LOCK_SECONDS,
    SESSIONS,
    Folder,
    cause,
    same_id,
)
from robot_controller.study.design import Group, draw
from robot_controller.study.history import History

T = TypeVar("T")


class DiskError(CommandError):
    """The disk failed, or was too slow. It may work later."""


class Register:
    """The study's files in the records folder. Its other methods block, so they go through `do`."""

    def __init__(self, settings: Settings) -> None:
        self._folder = Folder(settings.records.dir.absolute())
        self._seed = settings.study.seed

    async def do(self, work: Callable[[], T]) -> T:
        """Run it in a thread, with a deadline. Raises `CommandError`."""
        try:
            async with asyncio.timeout(2 * LOCK_SECONDS):
                return await in_daemon_thread(work)
        except UsageError as error:
            raise CommandError(str(error)) from None
        except OSError as error:
            raise DiskError(
                f"Cannot store the assignment and sessions in {self._folder.root}: {cause(error)}. "
                "Check its free space and permissions, and try again."
            ) from None

    def group_of(self, participant: str) -> Group | None:
        path = self._assignment_of(participant)
        return _group_in(path) if path.exists() else None

    def sizes(self) -> Counter[Group]:
        return Counter(map(_group_in, self._folder.participants.glob(f"*/{ASSIGNMENT}")))

    def assign(self, participant: str, groups: Sequence[Group]) -> Group:
        """Their group if it is among these, or else one of the smallest, which is stored."""
        self._folder.make(self._folder.participants)
        with self._folder.locked():
            path = self._assignment_of(participant)
            # One group leaves no choice, and so it can take the place of a damaged file.
            if len(groups) > 1 and (earlier := self.group_of(participant)) and earlier in groups:
                return earlier
            group = draw(groups, self.sizes(), self._seed) if len(groups) > 1 else groups[0]
            self._folder.make(path.parent)
            order = {"order": group} if len(group) > 1 else {}
            with replacing(path) as file:
                assignment = {"participant": participant, "condition": group[0], **order}
                print(json.dumps(assignment, ensure_ascii=False), file=file)
            return group

    def history_of(self, participant: str) -> History | None:
        path = self._folder.of(participant) / SESSIONS
        try:
            return History.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValueError:
            raise CommandError(
                f"{path} is damaged. Restore it, or delete it to start again from session 1."
            ) from None

    def open_history(self, participant: str) -> None:
        self._folder.make(self._folder.of(participant))
        with self._folder.locked():
            if self.history_of(participant) is None:
                self._write(History(participant=participant))

    def amend(self, participant: str, change: Callable[[History], None]) -> bool:
        """False if they have no history, so that one that was erased does not come back."""
        self._folder.participants.stat()  # A disk that has gone is not an erasure.
        with self._folder.locked():
            if (history := self.history_of(participant)) is None:
                return False
            change(history)
            self._write(history)
            return True

    def _assignment_of(self, participant: str) -> Path:
        """Release 0.1.0 filed it under the id as it was typed, such as "P01 "."""
        own = self._folder.of(participant) / ASSIGNMENT
        for path in () if own.exists() else self._folder.participants.glob(f"*/{ASSIGNMENT}"):
            with contextlib.suppress(ValueError, LookupError, TypeError):
                if same_id(str(json.loads(path.read_bytes())["participant"]), participant):
                    return path
        return own

    def _write(self, history: History) -> None:
        with replacing(self._folder.of(history.participant) / SESSIONS) as file:
            print(json.dumps(history.model_dump(), ensure_ascii=False), file=file)


def _group_in(path: Path) -> Group:
    try:
        assignment = json.loads(path.read_bytes())
        first = assignment["condition"]
        return tuple(map(str, assignment.get("order", [first])))
    except (ValueError, LookupError, TypeError):
        raise CommandError(
            f"{path} is damaged. Delete it, and name that participant's condition again."
        ) from None
