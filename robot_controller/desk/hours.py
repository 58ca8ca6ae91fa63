"""The local time, and whether the place is open."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from robot_controller.config.desk import HourSettings

# Not from `strftime`, whose names follow the computer's locale while the prompt is in English.
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def local_time() -> datetime:
    return datetime.now()


class Hours:
    """A week's opening hours, with the dates on which they do not hold."""

    def __init__(self, settings: HourSettings) -> None:
        own = [getattr(settings, day) for day in _DAYS]
        self._has_week = any(spans is not None for spans in (*own, settings.daily))
        self._week = [(settings.daily or ()) if spans is None else spans for spans in own]
        self._closed = settings.closed

    def are_open(self, moment: datetime) -> bool:
        if not self._has_week:
            return moment.date() not in self._closed
        days = (moment.date(), moment.date() - timedelta(1))
        return any(opens <= moment < closes for day in days for opens, closes in self._spans(day))

    def describe(self, moment: datetime) -> Iterator[str]:
        """The lines that tell the model of the time, and of the coming week's hours."""
        today = moment.date()
        yield f"It is {_DAYS[today.weekday()].title()} {moment:%Y-%m-%d, %H:%M}."
        if self._has_week:
            days = (today + timedelta(ahead) for ahead in range(7))
            yield f"Opening hours, from today: {'; '.join(map(self._line, days))}."

    def _line(self, day: date) -> str:
        spans = [f"{opens:%H:%M}-{closes:%H:%M}" for opens, closes in self._spans(day)]
        return f"{_DAYS[day.weekday()].title()} {', '.join(spans) or 'closed'}"

    def _spans(self, day: date) -> Iterator[tuple[datetime, datetime]]:
        midnight = datetime.combine(day, time())
        for span in () if day in self._closed else self._week[day.weekday()]:
            opens, closes = (
                midnight + timedelta(hours=int(hours), minutes=int(minutes))
                for hours, minutes in re.findall(r"(\d+)[:.](\d+)", span)
            )
            yield opens, closes + timedelta(closes <= opens)
