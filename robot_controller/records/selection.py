"""Picks the visits that an export or a replay is about."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from robot_controller.errors import UsageError
from robot_controller.records.folder import same_id
from robot_controller.records.reading import Record, RecordError, Warn, find_records

_LISTED = 20


def visits_of(participant: str | None, root: Path, warn: Warn) -> list[Record]:
    """Theirs, or everyone's. There is at least one."""
    records = find_records(root, warn)
    if participant is not None:
        records = [record for record in records if same_id(record.participant, participant)]
    if not records:
        whose = "" if participant is None else f" of {participant!r}"
        raise RecordError(f"There are no records{whose} in {root}.")
    return records


def within(records: list[Record], first: datetime | None, last: datetime | None) -> list[Record]:
    """Those that began on these days or between them, by the robot's local time."""
    if first is None and last is None:
        return records
    earliest, latest = (first or datetime.min).date(), (last or datetime.max).date()
    if earliest > latest:
        raise UsageError(f"--from {earliest} is later than --to {latest}.")
    chosen = [record for record in records if earliest <= record.local_start.date() <= latest]
    if not chosen:
        span = " to ".join(str(records[end].local_start.date()) for end in (0, -1))
        raise RecordError(f"No visit began on those days. The records run from {span}.")
    return chosen


def consenting(records: list[Record], warn: Warn) -> list[Record]:
    """Those in which consent was not withdrawn."""
    kept = [record for record in records if not record.withdrawn]
    if left := len(records) - len(kept):
        visits = "1 visit, which is" if left == 1 else f"{left:,} visits, which are"
        problem = f"Consent was withdrawn in {visits} left out without --include-withdrawn."
        if not kept:
            raise RecordError(problem)
        warn(problem)
    return kept


def choose(records: Sequence[Record], visit: str | None) -> Record:
    """The only one, or the one with that name or id. Otherwise the message lists some."""
    matching = [r for r in records if visit in (None, r.name, r.name.partition("-")[2])]
    if len(matching) == 1:
        return matching[0]
    newest = sorted(records, key=lambda record: (record.keeps_text, record.started))[-_LISTED:]
    lines = (
        f"  {r.name}  {r.participant or '(anonymous)'}  {r.condition or ''}".rstrip()
        + ("" if r.keeps_text else "  (no text)")
        for r in newest
    )
    problem = "Name the visit to replay" if visit is None else f"There is no visit {visit}"
    raise UsageError("\n".join([f"{problem}. The newest are:", *lines]))
