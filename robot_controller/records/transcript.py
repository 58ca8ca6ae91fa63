"""What a reader wants of a visit, as rows in the order in which things happened."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from robot_controller.content import Picture
from robot_controller.records import format as stored
from robot_controller.records.reading import Record
from robot_controller.records.tables import gap_of

TOLD = (
    stored.Turn, stored.Entry, stored.Marker, stored.Action, stored.Proposal, stored.Health,
    stored.Lost, stored.End,
)  # fmt: skip


class Row(NamedTuple):
    moment: float
    who: str
    text: str | None
    aside: str = ""
    generated: str | None = None
    """The model's text, where the robot said something else."""
    pictures: Iterable[Picture] = ()


def transcript(record: Record, lines: Iterable[stored.Line]) -> list[Row]:
    return sorted(_rows(record, lines), key=attrgetter("moment"))


def _rows(record: Record, lines: Iterable[stored.Line]) -> Iterator[Row]:
    failing: set[str] = set()
    for line in lines:
        time = line.time
        match line:
            case stored.Entry():
                if line.kind == "frame":
                    if record.keeps_frames:
                        yield Row(time, "Saw", None, pictures=_pictures(record, line))
                elif line.kind not in ("heard", "said", "fact"):  # Turns and actions tell these.
                    who = line.kind.replace("_", " ").capitalize()
                    text = _joined(": ", line.name, line.text)
                    yield Row(time, who, text, pictures=_pictures(record, line))
            case stored.Turn():
                if line.heard:
                    yield Row(line.speech_ended, "Visitor", line.heard)
                yield _robot(line)
            case stored.Marker():
                yield Row(time, "Marker", line.text)
            case stored.Action() if not (line.command == "hear" and line.ok):
                yield Row(time, "Operator", _order(line))
            case stored.Proposal():
                yield Row(time, "Proposed", line.text)
            case stored.Health(ok=False):
                failing.add(line.component)
                yield Row(time, "Fault", f"{line.component}: {line.detail}")
            case stored.Health() if line.component in failing:
                failing.remove(line.component)
                yield Row(time, "Recovered", f"{line.component}: {line.detail}")
            case stored.Lost():
                yield Row(time, "Fault", f"{line.count} items could not be stored.")
            case stored.End():
                yield Row(time, "End", line.reason)


def _robot(turn: stored.Turn) -> Row:
    gap, spoken, generated = gap_of(turn), turn.spoken or "", turn.generated or ""
    aside = _joined(
        " · ",
        gap is not None and f"{gap:.2f} s",
        turn.kind != "answer" and turn.kind,
        turn.outcome != "spoken" and turn.outcome,
        turn.fallback and "fallback model",
        turn.fault,
    )
    same = generated == spoken or generated.split() == spoken.split()
    moment = turn.speech_ended + (turn.stages.first_sound or turn.stages.turn_end)
    return Row(moment, "Robot", spoken, aside, None if same else generated)


def _order(action: stored.Action) -> str:
    arguments = action.arguments or {}
    return _joined(
        " ",
        action.command.replace("_", " "),
        *(value for value in arguments.values() if isinstance(value, str)),
        arguments.get("given") is False and "withdrawn",
        not action.ok and "(refused)",
    )


def _pictures(record: Record, entry: stored.Entry) -> Iterator[Picture]:
    """Each is read only as it is written out, to spare memory."""
    for part in [entry.picture, *(part for page in entry.pages or () for part in page)]:
        if isinstance(part, stored.PictureName) and (picture := record.picture(part)):
            yield picture


def _joined(separator: str, *parts: str | bool | None) -> str:
    return separator.join([part for part in parts if isinstance(part, str) and part])
