"""The rows of the exported tables. docs/records.md explains each column."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from robot_controller.records import format as stored
from robot_controller.records.reading import Record
from robot_controller.records.spreadsheet import Cell

_VISIT_COLUMNS = ("visit", "participant", "condition", "participant_key", "condition_key")
TURN_COLUMNS = (
    *_VISIT_COLUMNS, "turn", "time", "seconds", "kind", "outcome", "mode", "language",
    "heard", "generated", "spoken", "heard_words", "spoken_words",
    "gap", "turn_end", "request", "first_token", "first_sentence",
    "prompt_tokens", "cached_tokens", "completion_tokens", "requests",
    "all_prompt_tokens", "all_cached_tokens", "all_completion_tokens", "all_requests",
    "model", "fallback", "fault", "filler", "failing", "actions", "marker_count", "markers",
)  # fmt: skip
MARKER_COLUMNS = (*_VISIT_COLUMNS, "turn", "time", "seconds", "origin", "marker")
SPANNED = (
    stored.Turn, stored.Call, stored.Marker, stored.Action, stored.Controls, stored.Health,
    stored.Lost,
)  # fmt: skip


@dataclass
class Span:
    """A turn, with what happened since the one before. The last also has what came after."""

    turn: stored.Turn
    mode: str | None
    failing: set[str]
    requests: int = 0
    tokens: stored.Tokens = field(default_factory=stored.Tokens)
    markers: list[stored.Marker] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)

    def take(self, lines: list[stored.Line]) -> None:
        for line in lines:
            match line:
                case stored.Call():
                    self.requests += 1
                    self.tokens.prompt += line.tokens.prompt
                    self.tokens.cached += line.tokens.cached
                    self.tokens.completion += line.tokens.completion
                case stored.Marker():
                    self.markers.append(line)
                case stored.Action(ok=True):
                    self.actions.append(line.command)


def spans(record: Record, lines: Iterable[stored.Line]) -> Iterator[Span]:
    """`lines` has at least those of the types in `SPANNED`."""
    span: Span | None = None
    since: list[stored.Line] = []
    mode = None
    failing: set[str] = set()
    failed: set[str] = set()
    for line in lines:
        match line:
            case stored.Turn():
                if span:
                    yield span
                span = Span(line, mode, failed)
                span.take(since)
                since, failed = [], set(failing)
            case stored.Call() | stored.Marker() | stored.Action():
                since.append(line)
            case stored.Controls():
                mode = line.mode
            case stored.Health(ok=True):
                failing.discard(line.component)
            case stored.Health():
                failing.add(line.component)
                failed.add(line.component)
            case stored.Lost():
                record.warn(f"{record.path} lacks {line.count} items that could not be stored.")
    if span:
        span.take(since)
        yield span


def turn_rows(record: Record) -> Iterator[dict[str, Cell]]:
    visit = _visit_cells(record)
    for span in spans(record, record.lines(*SPANNED)):
        turn, stages = span.turn, span.turn.stages
        yield {
            **visit,
            **_time_cells(record, turn.speech_ended),
            "turn": turn.turn,
            "kind": turn.kind,
            "outcome": turn.outcome,
            "mode": span.mode,
            "language": turn.language,
            "heard": turn.heard,
            "generated": turn.generated,
            "spoken": turn.spoken,
            "heard_words": turn.heard_words,
            "spoken_words": turn.spoken_words,
            "gap": gap_of(turn),
            "turn_end": stages.turn_end,
            "request": stages.request,
            "first_token": stages.first_token,
            "first_sentence": stages.first_sentence,
            "prompt_tokens": turn.tokens.prompt,
            "cached_tokens": turn.tokens.cached,
            "completion_tokens": turn.tokens.completion,
            "requests": turn.requests,
            "all_prompt_tokens": span.tokens.prompt,
            "all_cached_tokens": span.tokens.cached,
            "all_completion_tokens": span.tokens.completion,
            "all_requests": span.requests,
            "model": turn.model,
            "fallback": turn.fallback,
            "fault": turn.fault,
            "filler": turn.filler,
            "failing": " ".join(sorted(span.failing)),
            "actions": " ".join(span.actions),
            "marker_count": len(span.markers),
            "markers": " | ".join(marker.text for marker in span.markers if marker.text),
        }


def marker_rows(record: Record) -> Iterator[dict[str, Cell]]:
    visit = _visit_cells(record)
    waiting: list[stored.Marker] = []
    turn = None

    def rows() -> Iterator[dict[str, Cell]]:
        for marker in waiting:
            cells: dict[str, Cell] = {"turn": turn, "origin": marker.origin, "marker": marker.text}
            yield visit | _time_cells(record, marker.time) | cells
        waiting.clear()

    for line in record.lines(stored.Turn, stored.Marker):
        if isinstance(line, stored.Marker):
            waiting.append(line)
        elif isinstance(line, stored.Turn):
            turn = line.turn
            yield from rows()
    yield from rows()


def gap_of(turn: stored.Turn) -> float | None:
    """Only a turn that follows the visitor's speech has one."""
    return turn.stages.first_sound if turn.heard_words else None


def _visit_cells(record: Record) -> dict[str, Cell]:
    """The keys survive programs that would read `007` as 7, or `NA` as missing."""
    return {
        "visit": record.name,
        "participant": record.participant,
        "condition": record.condition,
        "participant_key": record.participant and f"id:{record.participant}",
        "condition_key": record.condition and f"id:{record.condition}",
    }


def _time_cells(record: Record, moment: float) -> dict[str, Cell]:
    utc = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return {"time": utc.replace("+00:00", "Z"), "seconds": round(moment - record.started, 3)}
