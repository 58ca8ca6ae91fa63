"""One self-contained page about a set of visits. It is written as it is read, to spare memory."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from robot_controller import __version__
from robot_controller.content import Picture
from robot_controller.records import format as stored
from robot_controller.records.folder import replacing
from robot_controller.records.plots import box_plot
from robot_controller.records.reading import Record
from robot_controller.records.tables import gap_of, spans

Track = Callable[[Sequence[Record], str], Iterable[Record]]
"""Shows the progress of a pass over the records, under a label."""

_TOLD = (
    stored.Turn, stored.Entry, stored.Marker, stored.Action, stored.Proposal, stored.Health,
    stored.Lost, stored.End,
)  # fmt: skip


@dataclass
class Group:
    """The visits of one condition. Passers-by are a group apart, so as not to colour a study's."""

    participants: set[str] = field(default_factory=set)
    visits: int = 0
    turns: int = 0
    faults: int = 0
    gaps: list[float] = field(default_factory=list)
    tokens: list[float] = field(default_factory=list)

    def add(self, record: Record) -> None:
        self.participants |= {record.participant} if record.participant else set()
        self.visits += 1
        for span in spans(record):
            self.turns += 1
            self.faults += span.turn.fault is not None
            if span.turn.kind == "answer":
                self.tokens.append(span.tokens.prompt + span.tokens.completion)
                if (gap := gap_of(span.turn)) is not None:
                    self.gaps.append(gap)


def write_report(path: Path, records: Sequence[Record], track: Track) -> None:
    found: dict[str, Group] = defaultdict(Group)
    for record in track(records, "Counting"):
        found[_group_name(record)].add(record)
    groups = dict(sorted(found.items()))
    with_text = [record for record in records if record.keeps_text]
    render(
        "report.html",
        path,
        records=records,
        groups=groups,
        plots=[
            box_plot("Gap, in seconds", {name: group.gaps for name, group in groups.items()}),
            box_plot("Tokens a turn, all requests", {n: g.tokens for n, g in groups.items()}),
        ],
        with_text=with_text,
        transcripts=track(with_text, "Writing"),
        story=_story,
        gap_of=gap_of,
    )


def render(template: str, path: Path, **values: object) -> None:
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
    with replacing(path) as file:
        file.writelines(pages.get_template(template).generate(release=__version__, **values))


def _group_name(record: Record) -> str:
    if record.participant is None:
        return f"{record.condition} (anonymous)" if record.condition else "(anonymous)"
    return record.condition or "(no condition)"


def _story(record: Record) -> Iterator[tuple[float, stored.Line, list[Picture]]]:
    """What a reader wants of a visit, each with its time from the start and its kept pictures."""
    failing: set[str] = set()
    moments: list[tuple[float, stored.Line]] = []
    for line in record.lines(*_TOLD):
        moment = line.time
        match line:
            case stored.Entry(kind="heard" | "said" | "fact"):  # Turns and actions tell these.
                continue
            case stored.Action(command="hear", ok=True):
                continue
            case stored.Health(ok=True) if line.component not in failing:
                continue
            case stored.Health():
                (failing.discard if line.ok else failing.add)(line.component)
            case stored.Turn():
                if line.heard:
                    at = line.speech_ended - record.started
                    heard = stored.Entry(time=moment, id=0, kind="heard", at=at, text=line.heard)
                    moments.append((at, heard))
                moment = line.speech_ended + (line.stages.first_sound or line.stages.turn_end)
        moments.append((moment - record.started, line))
    for seconds, line in sorted(moments, key=lambda pair: pair[0]):
        yield seconds, line, _pictures(record, line) if isinstance(line, stored.Entry) else []


def _pictures(record: Record, entry: stored.Entry) -> list[Picture]:
    parts = [entry.picture, *(part for page in entry.pages or () for part in page)]
    kept = (record.picture(part) for part in parts if isinstance(part, stored.PictureName))
    return [picture for picture in kept if picture]
