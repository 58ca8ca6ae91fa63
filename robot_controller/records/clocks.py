"""Keeps a computer's clock that is set wrongly, or set right, from harming the records."""

import contextlib
import json
import time
from collections import deque
from pathlib import Path

from robot_controller.concurrency import now
from robot_controller.records.folder import private

DAY = 86_400
_STEP = 0.05
_LONGEST_STOP = 30 * DAY
DOUBT_DAYS = 7


class WallClock:
    """Follows the computer's clock through its jumps, against the steady clock of `now`."""

    def __init__(self) -> None:
        self._offsets: deque[float] = deque(maxlen=2)

    def offset(self, moment: float, *, exact: bool = False) -> float:
        """By how much it was ahead of `now` when it showed this very recent moment."""
        before, shown, after = now(), time.time(), now()
        was_held_up = after - before > _STEP / 5
        offset, offsets = shown - after, self._offsets
        if not offsets or (abs(offset - offsets[-1]) > _STEP and not was_held_up):
            offsets.append(offset)
        elif exact and not was_held_up:
            offsets[-1] = offset
        # An event may have been stamped just before a jump, and be read just after it.
        return min(reversed(offsets), key=lambda each: abs(moment - each - after))


class Calendar:
    """Tells the time by which records age. A leap forward counts only once it has lasted a week.

    What it last saw is in a file, so that a restart does not make a wrong date look right.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._seen: float | None = None
        self._leapt_at = 0.0
        self.leap = 0.0
        """The seconds that are in doubt."""

    def read(self, newest_record: float | None) -> float:
        """Call it at least every few hours. It blocks."""
        present, longest = time.time(), DAY
        if self._seen is None:
            self._seen, longest = newest_record or present, _LONGEST_STOP
            with contextlib.suppress(OSError, ValueError, TypeError):
                kept = map(float, json.loads(self._file.read_bytes()))
                self._seen, self._leapt_at, self.leap = kept
        if not 0 <= present - self._leapt_at < DOUBT_DAYS * DAY:
            self.leap = 0.0
        if present - self._seen > longest:
            self._leapt_at, self.leap = present, self.leap + present - self._seen
        self._seen = present
        if newest_record is not None:
            # A full disk is no reason to keep old records.
            with contextlib.suppress(OSError), open(self._file, "w", opener=private) as file:
                json.dump([present, self._leapt_at, self.leap], file)
        return present - self.leap
