"""What is left of a server's rate limits, as its `x-ratelimit-` headers tell."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from robot_controller.concurrency import now

_RESERVED_SHARE = 0.25
_RESERVED_REQUESTS = 3
"""A draft, the answer, and a second attempt at it."""
_USUAL_WINDOW = 60.0
_UNITS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}


@dataclass
class _Allowance:
    limit: float = 0
    left: float = math.inf
    full_at: float = -math.inf
    last_cost: int = 0

    def is_ample(self) -> bool:
        # Some servers refill steadily and others all at once, so nothing is counted on early.
        left = self.left if now() < self.full_at else self.limit or math.inf
        return left >= _RESERVED_SHARE * self.limit + _RESERVED_REQUESTS * self.last_cost


class RateLimits:
    """Tells whether a request could be made without eating into the reserve for answers."""

    def __init__(self) -> None:
        self._allowances = {"requests": _Allowance(), "tokens": _Allowance()}
        self._refused_at = -math.inf

    def count(self, tokens: int) -> None:
        """A request is going out, and may be cancelled before its headers come."""
        for allowance, cost in zip(self._allowances.values(), (1, tokens), strict=True):
            allowance.left -= cost
            allowance.last_cost = cost

    def learn(self, status: int, headers: Mapping[str, str]) -> None:
        if status == 429:
            self._refused_at = now()
        for kind, allowance in self._allowances.items():
            if (left := headers.get(f"x-ratelimit-remaining-{kind}", "")).isdecimal():
                limit = headers.get(f"x-ratelimit-limit-{kind}", "")
                reset = seconds_in(headers.get(f"x-ratelimit-reset-{kind}", ""))
                allowance.left, allowance.limit = int(left), int(limit) if limit.isdecimal() else 0
                allowance.full_at = now() + (reset or _USUAL_WINDOW)

    def can_spare(self) -> bool:
        is_ample = all(allowance.is_ample() for allowance in self._allowances.values())
        return is_ample and now() > self._refused_at + _USUAL_WINDOW


def seconds_in(duration: str) -> float:
    """Reads a duration such as `6m0s`, `20ms` or `3`, and gives 0 for anything else."""
    terms = re.findall(r"(\d+(?:\.\d+)?)(ms|[smh]?)", duration)
    if "".join(map("".join, terms)) != duration:
        return 0
    return sum(float(number) * _UNITS[unit] for number, unit in terms)
