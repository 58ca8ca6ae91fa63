"""What a reader wants of a visit, as rows in the order in which things happened."""

import math
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from robot_controller.content import Picture
from robot_controller.records import format as stored
from robot_controller.records.export.visit import SAME_MOMENT, Decisions, Exchange, Visit, described
from robot_controller.records.reading import Record

_TOLD_OTHERWISE = ("heard", "said", "fact", "tool_use")
"""Kinds of entry that turns, actions and calls to tools tell of."""


class Row(NamedTuple):
    """One row of a transcript."""

    moment: float
    who: str
    text: str | None
    aside: str = ""
    generated: str | None = None
    """The model's text, where the robot said something else."""
    pictures: Iterable[Picture] = ()
    speaker: str | None = None
    sounded: tuple[float, float] | None = None
    """When it began and ended."""


def transcript(visit: Visit) -> list[Row]:
    rows: list[Row] = []
    heard = {entry.id: entry for entry in visit.only(stored.Entry) if entry.kind == "heard"}
    exchanges, others = iter(visit.exchanges), _OtherRows(visit.record)
    visitor_at = robot_at = prompted_at = -math.inf
    for line in visit.lines:
        if not isinstance(line, stored.Turn):
            rows += others.rows(line)
            if isinstance(line, stored.Action | stored.Proposal | stored.Tool | stored.Phase):
                prompted_at = line.time
            continue
        # Times are rounded, and some are reckoned. What is known to have come first stays first.
        exchange = next(exchanges)
        for row in _visitor(exchange, heard):
            visitor_at = max(visitor_at, _just_after(robot_at, row.moment))
            rows.append(row._replace(moment=visitor_at))
        if line.outcome != "unanswered" or not line.heard:
            row = _robot(exchange)
            earliest = visitor_at if line.heard else -math.inf
            robot_at = max(robot_at, earliest, _just_after(prompted_at, row.moment))
            rows.append(row._replace(moment=robot_at))
    return sorted(rows, key=attrgetter("moment"))


def _just_after(cause: float, moment: float) -> float:
    return cause if 0 < cause - moment < SAME_MOMENT else moment


def _visitor(exchange: Exchange, heard: dict[int, stored.Entry]) -> list[Row]:
    """A row for each stretch of speech, since other things may have happened between them."""
    turn = exchange.turn
    if not turn.heard:
        return []
    rows = [Row(turn.speech_ended, "Visitor", turn.heard, speaker=" and ".join(exchange.speakers))]
    ids = turn.heard_entries or ()
    if len(ids) > 1 and all(id in heard for id in ids):
        rows = [
            Row(min(e.time, turn.speech_ended), "Visitor", e.text, speaker=e.speaker)
            for e in map(heard.__getitem__, ids)
        ]
    if (began := turn.stages.speech_began) is not None:
        rows[0] = rows[0]._replace(sounded=(turn.speech_ended + began, turn.speech_ended))
    if turn.outcome == "unanswered":
        aside = _joined(" · ", "unanswered", exchange.decision, turn.fault)
        rows[-1] = rows[-1]._replace(aside=aside, generated=turn.generated)
    return rows


def _robot(exchange: Exchange) -> Row:
    turn = exchange.turn
    spoken, generated = turn.spoken or "", turn.generated or ""
    aside = _joined(
        " · ",
        exchange.gap is not None and f"{exchange.gap:.2f} s",
        turn.kind != "answer" and turn.kind,
        exchange.decision,
        turn.outcome != "spoken" and turn.outcome,
        turn.fallback and "fallback model",
        turn.fault,
    )
    differing = None if generated.split() == spoken.split() else generated
    first, last = turn.stages.first_sound, turn.stages.last_sound
    if first is None:
        return Row(turn.time, "Robot", spoken, aside, differing)
    began, ended = turn.speech_ended + first, turn.speech_ended + last if last else turn.time
    return Row(began, "Robot", spoken, aside, differing, sounded=(began, ended))


class _OtherRows:
    """Tells of the lines that are not turns."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._failing: set[str] = set()
        self._decisions = Decisions()
        self._place: tuple[str, int | None] | None = None

    def rows(self, line: stored.Line) -> Iterator[Row]:
        time, record, decision = line.time, self._record, self._decisions.take(line)
        match line:
            case stored.Entry(kind="frame"):
                if record.keeps_frames:
                    yield Row(time, "Saw", None, pictures=_pictures(record, line))
            case stored.Entry() if line.kind not in _TOLD_OTHERWISE:
                who = line.kind.replace("_", " ").capitalize()
                text = _joined(": ", line.name, line.text)
                yield Row(time, who, text, pictures=_pictures(record, line))
            case stored.Marker():
                yield Row(time, "Marker", line.text)
            case stored.Action() if not (line.command == "hear" and line.ok):
                words, details = described(line)
                order = _joined(": ", line.command.replace("_", " "), words)
                aside = _joined(" · ", details, decision, not line.ok and "refused")
                yield Row(time, "Operator", order, aside)
            case stored.Proposal():
                yield Row(time, "Proposed", line.text, " · ".join(line.calls or ()))
            case stored.Phase() if line.phase and (line.phase, line.question) != self._place:
                self._place = (line.phase, line.question)
                question = line.question is not None and f"question {line.question}"
                yield Row(time, "Phase", _joined(", ", line.phase, question))
            case stored.Tool():
                call = _joined(" → ", _joined(" ", line.name, line.arguments), line.result)
                aside = _joined(" · ", f"{line.seconds:.2f} s", not line.ok and "failed")
                yield Row(time, "Tool", call, aside)
            case stored.Health(ok=False):
                self._failing.add(line.component)
                yield Row(time, "Fault", f"{line.component}: {line.detail}")
            case stored.Health() if line.component in self._failing:
                self._failing.remove(line.component)
                yield Row(time, "Recovered", f"{line.component}: {line.detail}")
            case stored.Lost():
                yield Row(time, "Fault", f"{line.count} items could not be stored.")
            case stored.End():
                yield Row(time, "End", line.reason)


def _pictures(record: Record, entry: stored.Entry) -> Iterator[Picture]:
    """Each is read only as it is written out, to spare memory."""
    for part in [entry.picture, *(part for page in entry.pages or () for part in page)]:
        if isinstance(part, stored.PictureName) and (picture := record.picture(part)):
            yield picture


def _joined(separator: str, *parts: str | bool | None) -> str:
    return separator.join([part for part in parts if isinstance(part, str) and part])
