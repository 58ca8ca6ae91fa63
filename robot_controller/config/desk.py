import datetime
from typing import Annotated

from pydantic import BeforeValidator

from robot_controller.config.base import FilePath, Section, shaped

_TIME = r"(?:[01]?\d|2[0-3])[:.][0-5]\d|24[:.]00"
Span = Annotated[str, shaped(rf"\s*({_TIME})\s*[-–]\s*({_TIME})\s*", "hours such as 10:00-17:30")]
Spans = Annotated[tuple[Span, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v)]


class HourSettings(Section):
    """Opening hours, in this computer's local time. With none given, the robot never rests."""

    daily: Spans | None = None
    """The hours of every day that has none of its own, as `"10:00-17:00"` or a list of such."""
    monday: Spans | None = None
    """That day's hours. `[]` is closed, and hours may run past midnight."""
    tuesday: Spans | None = None
    """Likewise."""
    wednesday: Spans | None = None
    """Likewise."""
    thursday: Spans | None = None
    """Likewise."""
    friday: Spans | None = None
    """Likewise."""
    saturday: Spans | None = None
    """Likewise."""
    sunday: Spans | None = None
    """Likewise."""
    closed: tuple[datetime.date, ...] = ()
    """Dates on which it stays closed, such as `[2027-12-24]`."""


class MannerSettings(Section):
    """What the model may not have the robot say. A person's own lines are not checked."""

    blocked: tuple[str, ...] = ()
    """Words and phrases, in any letter case, that stop a sentence before it is spoken."""
    blocked_file: FilePath | None = None
    """A text file with more of them, one on each line."""
    moderation: bool = False
    """Also put each sentence to the `/moderations` of `[model]`'s server. It adds to the gap."""
