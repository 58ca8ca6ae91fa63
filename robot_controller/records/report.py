"""One self-contained page about a set of visits. It is written as it is read, to spare memory."""

import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from robot_controller import __version__
from robot_controller.records import format as stored
from robot_controller.records.folder import replacing
from robot_controller.records.plots import box_plot
from robot_controller.records.reading import Record
from robot_controller.records.tables import SPANNED, gap_of, spans
from robot_controller.records.transcript import TOLD, Row, transcript


@dataclass
class Group:
    """The visits of one condition. Passers-by are a group apart, so as not to colour a study's."""

    participants: set[str] = field(default_factory=set)
    visits: int = 0
    turns: int = 0
    faults: int = 0
    gaps: list[float] = field(default_factory=list)
    tokens: list[float] = field(default_factory=list)

    def add(self, record: Record, lines: Iterable[stored.Line]) -> None:
        self.participants |= {record.participant} if record.participant else set()
        self.visits += 1
        for span in spans(record, lines):
            self.turns += 1
            self.faults += span.turn.fault is not None
            if span.turn.kind == "answer" and span.turn.outcome in ("spoken", "interrupted"):
                self.tokens.append(span.tokens.prompt + span.tokens.completion)
                if (gap := gap_of(span.turn)) is not None:
                    self.gaps.append(gap)


def write_report(path: Path, records: Iterable[Record]) -> None:
    """Each record is read once, so the transcripts wait in a file for the figures above them."""
    visits: list[Record] = []
    found: dict[str, Group] = defaultdict(Group)

    def read() -> Iterator[tuple[Record, Sequence[Row]]]:
        for record in records:
            visits.append(record)
            lines = list(record.lines(*SPANNED, *TOLD))
            found[_group_name(record)].add(record, lines)
            if record.keeps_text:
                yield record, transcript(record, lines)

    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=path.parent) as waiting:
        waiting.writelines(_filled("transcripts.html", visits=read()))
        waiting.seek(0)
        groups = dict(sorted(found.items()))
        render(
            "report.html",
            path,
            records=visits,
            groups=groups,
            plots=[
                box_plot("Gap, in seconds", {name: group.gaps for name, group in groups.items()}),
                box_plot("Tokens a turn, all requests", {n: g.tokens for n, g in groups.items()}),
            ],
            with_text=[record for record in visits if record.keeps_text],
            transcripts=iter(lambda: waiting.read(1_000_000), ""),
        )


def render(template: str, path: Path, **values: object) -> None:
    with replacing(path) as file:
        file.writelines(_filled(template, **values))


def _filled(template: str, **values: object) -> Iterator[str]:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        median=lambda values: statistics.median(values) if values else None,
        utc=lambda moment: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment)),
        clock=lambda seconds: "{}:{:02}".format(*divmod(max(0, int(seconds)), 60)),
        seconds=lambda value: "–" if value is None else f"{value:.2f} s",
        number=lambda value: "–" if value is None else f"{value:,.0f}",
    )
    return pages.get_template(template).generate(release=__version__, **values)


def _group_name(record: Record) -> str:
    if record.participant is None:
        return f"{record.condition} (anonymous)" if record.condition else "(anonymous)"
    return record.condition or "(no condition)"
