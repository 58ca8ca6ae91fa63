"""Assigns participants to conditions.

Each assignment is a file in that participant's own folder. There is no list beside them, so
erasing a participant leaves no trace and frees their place.
"""

import asyncio
import json
import random
from collections import Counter
from pathlib import Path

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError
from robot_controller.records.folder import ASSIGNMENT, LOCK_SECONDS, Folder, cause, replacing


class Roster:
    def __init__(self, settings: Settings) -> None:
        self._folder = Folder(settings.records.dir.absolute())
        self._conditions = sorted(settings.conditions)
        self._seed = settings.study.seed

    async def assign(self, participant: str, condition: str | None) -> str | None:
        """Store and return `condition`, or else their earlier one, or else one of the smallest.

        None if the settings have no conditions. Raises `CommandError` if it cannot be stored.
        """
        if not self._conditions:
            return None
        try:
            async with asyncio.timeout(2 * LOCK_SECONDS):
                return await in_daemon_thread(lambda: self._assign(participant, condition))
        except OSError as error:
            raise CommandError(
                f"Cannot store the assignment in {self._folder.root}: {cause(error)}. "
                "Check its free space and permissions, and start the visit again."
            ) from None

    def _assign(self, participant: str, named: str | None) -> str:
        path = self._folder.of(participant) / ASSIGNMENT
        self._folder.make(self._folder.participants)
        with self._folder.locked():
            if named is None and path.exists():
                return self._earlier(path)
            condition = named or self._draw()
            self._folder.make(path.parent)
            with replacing(path) as file:
                assignment = {"participant": participant, "condition": condition}
                print(json.dumps(assignment, ensure_ascii=False), file=file)
            return condition

    def _earlier(self, path: Path) -> str:
        condition = _condition_in(path)
        if condition not in self._conditions:
            raise CommandError(
                f"This participant's condition, {condition!r}, is no longer in the settings. "
                "Put it back, or name another."
            )
        return condition

    def _draw(self) -> str:
        """Left to itself, this deals the conditions in shuffled blocks of one each."""
        sizes = Counter(map(_condition_in, self._folder.participants.glob(f"*/{ASSIGNMENT}")))
        fewest = min(sizes[name] for name in self._conditions)
        smallest = [name for name in self._conditions if sizes[name] == fewest]
        # Only `random()` is promised to give the same numbers in every Python release.
        chance = random.Random(f"{self._seed}:{sizes.total()}").random()
        return smallest[int(chance * len(smallest))]


def _condition_in(path: Path) -> str:
    try:
        return str(json.loads(path.read_bytes())["condition"])
    except (ValueError, LookupError, TypeError):
        raise CommandError(
            f"{path} is damaged. Delete it, and name that participant's condition again."
        ) from None
