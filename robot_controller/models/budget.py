"""Caps on the tokens spent in any hour and in any day."""

from collections import deque

from robot_controller.concurrency import now
from robot_controller.config.model import BudgetSettings
from robot_controller.models.base import ModelError, Usage


class _Window:
    """A sliding sum, kept by the minute so that its size is bounded."""

    def __init__(self, minutes: int) -> None:
        self._length = minutes
        self._minutes: deque[tuple[int, int]] = deque()
        self._total = 0

    def add(self, tokens: int) -> None:
        minute = int(now() // 60)
        self._total = self.total() + tokens
        if self._minutes and self._minutes[-1][0] == minute:
            tokens += self._minutes.pop()[1]
        self._minutes.append((minute, tokens))

    def total(self) -> int:
        while self._minutes and self._minutes[0][0] < now() // 60 - self._length:
            self._total -= self._minutes.popleft()[1]
        return self._total


class Budget:
    """One is shared by all models."""

    def __init__(self, settings: BudgetSettings) -> None:
        self._caps = (
            ("tokens_per_day", settings.tokens_per_day, _Window(24 * 60)),
            ("tokens_per_hour", settings.tokens_per_hour, _Window(60)),
        )

    def check(self) -> None:
        """Raise `ModelError` while a cap is reached."""
        for key, cap, window in self._caps:
            if window.total() >= cap:
                raise ModelError(
                    "over_budget",
                    f"The cap of {cap:,} {key.replace('_', ' ')} is reached. "
                    f"Wait, or raise {key} under [budget].",
                )

    def spend(self, usage: Usage) -> None:
        for _, _, window in self._caps:
            window.add(usage.prompt_tokens + usage.completion_tokens)
