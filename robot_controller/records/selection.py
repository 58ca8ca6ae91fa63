"""Picks the folder and the visits that a command is about."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from robot_controller.config.loading import load_settings
from robot_controller.errors import ControllerError, UsageError
from robot_controller.records.folder import Folder, FolderGone, same_id
from robot_controller.records.reading import Record, RecordError, Warn, find_records, open_record

_LISTED = 20


def records_folder(config: Path | None, warn: Warn) -> Path:
    settings = load_settings(config).records
    root, here = settings.dir.absolute(), Path("records").absolute()
    is_default = "dir" not in settings.model_fields_set
    if is_default and here.resolve() != root.resolve() and any(here.glob("*/**/*.jsonl")):
        warn(f"{here} also holds records. If they are of these settings, move it into {root}.")
    try:
        Folder(root).check()
    except FolderGone:
        raise ControllerError(f"The disk of {root} has gone. Mount it, and try again.") from None
    if not root.is_dir():
        raise UsageError(f"There is no folder {root}. Give the --config that the visits ran with.")
    return root


def visits_of(participant: str | None, config: Path | None, warn: Warn) -> list[Record]:
    """Theirs, or everyone's. There is at least one."""
    root = records_folder(config, warn)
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


def named(
    visit: str | None, participant: str | None, config: Path | None, warn: Warn
) -> list[Record]:
    """The one with that name, id or file or, without a name, all that it might be."""
    if visit and visit.endswith(".jsonl"):
        if not (Path(visit).is_file() and (record := open_record(Path(visit), warn))):
            raise UsageError(f"{visit} is not a visit's record. Check the path.")
        return [record]
    records = visits_of(participant, config, warn)
    return [choose(records, visit)] if visit else records


def choose(records: Sequence[Record], visit: str | None = None) -> Record:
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
