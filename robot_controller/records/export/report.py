"""One self-contained page about a set of visits. It is written as it is read, to spare memory."""

import bisect
import os
import statistics
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import jinja2

from robot_controller import __version__
from robot_controller.atomic import replacing
from robot_controller.records import format as stored
from robot_controller.records.export.plots import box_plot
from robot_controller.records.export.transcript import Row, transcript
from robot_controller.records.export.visit import Visit
from robot_controller.records.folder import sound_file
from robot_controller.records.reading import Record, read_each

_CLIP_MARGINS = (0.7, 0.3)
"""Seconds played before and after a turn. The recogniser hears of speech a little late."""
_LENGTHS = {
    "Under 30 s": 30,
    "30 s to 1 min": 60,
    "1 to 2 min": 120,
    "2 to 5 min": 300,
    "5 to 10 min": 600,
    "10 min or more": float("inf"),
}


@dataclass
class Group:
    """The visits of one condition. Passers-by are a group apart, so as not to colour a study's."""

    participants: set[str] = field(default_factory=set)
    visits: int = 0
    turns: int = 0
    faults: int = 0
    gaps: list[float] = field(default_factory=list)
    tokens: list[float] = field(default_factory=list)

    def add(self, visit: Visit) -> None:
        if visit.record.participant:
            self.participants.add(visit.record.participant)
        self.visits += 1
        for exchange in visit.exchanges:
            self.turns += 1
            self.faults += exchange.turn.fault is not None
            if exchange.is_model_answer:
                used = [call.tokens for call in exchange.only(stored.Call)]
                self.tokens.append(sum([each.prompt + each.completion for each in used]))
                if exchange.gap is not None:
                    self.gaps.append(exchange.gap)


@dataclass
class Attendance:
    """When passers-by came, for how long and in which languages. It needs none of their words."""

    by_hour: list[int] = field(default_factory=lambda: [0] * 24)
    """By the local hour at which they began."""
    lengths: list[float] = field(default_factory=list)
    by_language: Counter[str] = field(default_factory=Counter)
    """A visit counts once for each language in which its visitors spoke."""

    def add(self, visit: Visit) -> None:
        self.by_hour[visit.record.local_start.hour] += 1
        self.lengths.append(visit.length)
        spoken = {each.turn.language for each in visit.exchanges if each.turn.heard_words}
        self.by_language.update(sorted(spoken) or ["Nobody spoke"])

    @property
    def by_length(self) -> list[tuple[str, int]]:
        limits = list(_LENGTHS.values())
        counts = Counter(bisect.bisect(limits, seconds) for seconds in self.lengths)
        return [(label, counts[place]) for place, label in enumerate(_LENGTHS)]


def write_report(path: Path, records: Sequence[Record], tracked: Iterable[Record]) -> None:
    """`tracked` yields the records, and shows the progress.

    Each is read once, so the transcripts wait in a file for the figures above them.
    """
    found: dict[str, Group] = defaultdict(Group)
    attendance, labels = Attendance(), _labels(records)

    def read() -> Iterator[tuple[Record, str, Sequence[Row], str | None]]:
        for visit in read_each(tracked, Visit):
            record = visit.record
            found[_group_name(record)].add(visit)
            if record.participant is None:
                attendance.add(visit)
            if record.keeps_text:
                yield record, labels[record.name], transcript(visit), _sound_link(record, path)

    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=path.parent) as waiting:
        waiting.writelines(_filled("transcripts.html", visits=read(), clip=_clip))
        waiting.seek(0)
        groups = dict(sorted(found.items()))
        render(
            "report.html",
            path,
            records=records,
            labels=labels,
            attendance=attendance,
            groups=groups,
            plots=[
                box_plot("Gap, in seconds", {name: group.gaps for name, group in groups.items()}),
                box_plot("Tokens a turn, all requests", {n: g.tokens for n, g in groups.items()}),
            ],
            with_text=[record for record in records if record.keeps_text],
            transcripts=iter(lambda: waiting.read(1_000_000), ""),
        )


def render(template: str, path: Path, **values: object) -> None:
    with replacing(path) as file:
        file.writelines(_filled(template, **values))


def _filled(template: str, **values: object) -> Iterator[str]:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("robot_controller.records"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        median=lambda values: statistics.median(values) if values else None,
        local=lambda record: record.local_start.strftime("%Y-%m-%d %H:%M"),
        clock=lambda seconds: "{}:{:02}".format(*divmod(max(0, int(seconds)), 60)),
        seconds=lambda value: "–" if value is None else f"{value:.2f} s",
        number=lambda value: "–" if value is None else f"{value:,.0f}",
    )
    return pages.get_template(template).generate(release=__version__, **values)


def _group_name(record: Record) -> str:
    if record.participant is None:
        return f"{record.condition} (anonymous)" if record.condition else "(anonymous)"
    return record.condition or "(no condition)"


def _labels(records: Sequence[Record]) -> dict[str, str]:
    """By the record's name, what tells it from the participant's others."""
    totals = Counter(record.participant for record in records)
    counts: Counter[str] = Counter()
    labels = {}
    for record in records:
        label = participant = record.participant
        if participant is not None and totals[participant] > 1:
            counts[participant] += 1
            label = f"{participant}, visit {counts[participant]}"
            if record.session not in (None, counts[participant]):
                label += f" (session {record.session})"
        labels[record.name] = label or "Anonymous"
    return labels


def _sound_link(record: Record, report: Path) -> str | None:
    """The sound stays in the records folder: it is large, and `erase` reaches it there."""
    sound = sound_file(record.path)
    if not sound.is_file():
        return None
    try:
        return quote(Path(os.path.relpath(sound.resolve(), report.resolve().parent)).as_posix())
    except ValueError:  # They are on different drives.
        return sound.resolve().as_uri()


def _clip(record: Record, sounded: tuple[float, float]) -> str:
    began, ended = (moment - record.started for moment in sounded)
    return f"{max(0, began - _CLIP_MARGINS[0]):.2f},{ended + _CLIP_MARGINS[1]:.2f}"
