"""Caps on the tokens spent in any hour and in any day."""

import asyncio
import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, FiniteFloat, NonNegativeInt

from robot_controller.atomic import replacing
from robot_controller.concurrency import in_daemon_thread, now
from robot_controller.config.model import BudgetSettings
from robot_controller.models.base import ModelError, Usage

_HOUR, _DAY = 60, 24 * 60
_CACHED_PRICE = 0.1
_SHARE_FOR_DRAFTS = 0.8
_SAVE_PAUSE = 2.0
_LAST_SAVE_SECONDS = 0.5

log = logging.getLogger(__name__)


class _Moment(BaseModel):
    """A time that another process can compare with its own."""

    unix: FiniteFloat
    boot: str | None = None
    uptime: FiniteFloat = 0

    @classmethod
    def present(cls) -> "_Moment":
        moment = cls(unix=time.time())
        with contextlib.suppress(OSError):  # only Linux has these
            moment.uptime = float(Path("/proc/uptime").read_text().split()[0])
            moment.boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return moment

    def minutes_since(self, earlier: "_Moment") -> int:
        """The wall clock can jump, so it counts only across a reboot."""
        if self.boot and self.boot == earlier.boot:
            return max(0, int((self.uptime - earlier.uptime) // 60))
        return max(0, int((self.unix - earlier.unix) // 60))


class _Saved(BaseModel):
    at: _Moment
    tokens_by_age: list[tuple[NonNegativeInt, NonNegativeInt]]


class Budget:
    """What all the models have spent. With a `file`, and `run` running, it outlasts the process."""

    def __init__(
        self,
        settings: BudgetSettings,
        file: Path | None = None,
        make_folder: Callable[[Path], None] = lambda folder: folder.mkdir(0o700, True, True),
    ) -> None:
        """`make_folder` is given the file's folder before each save, and may raise `OSError`."""
        self._file, self._make_folder = file, make_folder
        self._caps = (
            ("tokens_per_day", settings.tokens_per_day, _DAY),
            ("tokens_per_hour", settings.tokens_per_hour, _HOUR),
        )
        self._by_minute: Counter[int] = Counter()
        self._unsaved = asyncio.Event()
        self._cannot_save = False
        self._to_save: list[tuple[int, int]] = []
        self._one_writer = threading.Lock()

    async def run(self) -> None:
        """Take up what earlier runs spent, and save within seconds of each request."""
        if (file := self._file) is None:
            return
        for age, tokens in await in_daemon_thread(lambda: _load(file)):
            self._by_minute[_minute() - age] += tokens
        try:
            while True:
                await self._unsaved.wait()
                await self._save(file)
                await asyncio.sleep(_SAVE_PAUSE)
        finally:
            if self._unsaved.is_set():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._save(file), _LAST_SAVE_SECONDS)

    def refusal(self) -> ModelError | None:
        """The error for any request while a cap is reached."""
        for key, cap, minutes in self._caps:
            if self._spent_in(minutes) >= cap:
                return ModelError(
                    "over_budget",
                    f"The cap of {cap:,} {key.replace('_', ' ')} is reached. "
                    f"Wait, or raise {key} under [budget].",
                )
        return None

    def can_spare(self) -> bool:
        """The last of each cap is kept for answers."""
        return all(self._spent_in(span) < _SHARE_FOR_DRAFTS * cap for _, cap, span in self._caps)

    def spend(self, usage: Usage) -> None:
        minute = _minute()
        if minute not in self._by_minute:
            for old in [each for each in self._by_minute if each < minute - _DAY]:
                del self._by_minute[old]
        saved = (1 - _CACHED_PRICE) * min(usage.cached_tokens, usage.prompt_tokens)
        billed = round(usage.prompt_tokens - saved) + usage.completion_tokens
        self._by_minute[minute] += max(0, billed)
        self._unsaved.set()

    def _spent_in(self, minutes: int) -> int:
        first = _minute() - minutes
        return sum(tokens for minute, tokens in self._by_minute.items() if minute >= first)

    async def _save(self, file: Path) -> None:
        self._unsaved.clear()
        self._to_save = [(_minute() - minute, spent) for minute, spent in self._by_minute.items()]
        try:
            await in_daemon_thread(lambda: self._write(file))
        except asyncio.CancelledError:
            self._unsaved.set()
            raise
        except OSError as error:
            if not self._cannot_save:
                log.warning("Cannot save the tokens spent in %s: %s.", file, error.strerror)
            self._cannot_save = True
            self._unsaved.set()
        else:
            self._cannot_save = False

    def _write(self, file: Path) -> None:
        """A cancelled save's thread may come last, so each writes the newest sums."""
        with self._one_writer:
            saved = _Saved(at=_Moment.present(), tokens_by_age=self._to_save)
            self._make_folder(file.parent)
            with replacing(file) as stream:
                stream.write(saved.model_dump_json())


def _minute() -> int:
    return int(now() // 60)


def _load(file: Path) -> list[tuple[int, int]]:
    try:
        saved = _Saved.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError):
        log.warning("Cannot read the tokens spent from %s, so the caps start afresh.", file)
        return []
    away = _Moment.present().minutes_since(saved.at)
    return [(age + away, tokens) for age, tokens in saved.tokens_by_age]
