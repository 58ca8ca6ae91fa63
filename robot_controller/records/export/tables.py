"""The rows of the exported tables. docs/exports.md explains each column."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from robot_controller.records import format as stored
from robot_controller.records.export.visit import Decisions, Visit, described
from robot_controller.records.reading import Record, read_each
from robot_controller.records.unanswered import NO_NUMBER

Cells = dict[str, Any]
"""A row. It starts from a stored line's own keys, of which the table's columns pick some."""
L = TypeVar("L", bound=stored.Line)

_WHO = ("visit", "participant", "condition", "participant_key", "condition_key")
_WHEN = ("turn", "time", "seconds")
_DESIGN = ("session", "order", "factors", "withdrawn")
_PLACE = ("phase", "question")
_TOTALS = ("all_prompt_tokens", "all_cached_tokens", "all_completion_tokens", "all_requests")
_DECISIONS = ("accepted", "edited", "discarded")


class Table(NamedTuple):
    """The columns of one kind of table, in their order, and how a record gives its rows."""

    columns: Sequence[str]
    rows_of: Callable[[Record], Iterable[Cells]]

    def columns_for(self, records: Iterable[Record]) -> list[str]:
        """Each of the study's factors has one of its own."""
        factors = dict.fromkeys(name for record in records for name in record.factors)
        return [*self.columns, *(f"factor_{name}" for name in factors)]

    def rows(self, records: Iterable[Record], columns: Sequence[str]) -> Iterator[Cells]:
        def read(record: Record) -> list[Cells]:
            shared = dict.fromkeys(columns) | _visit_cells(record)
            return [shared | cells for cells in self.rows_of(record)]

        return chain.from_iterable(read_each(records, read))


def _turn_rows(record: Record) -> Iterator[Cells]:
    for exchange in Visit(record).exchanges:
        turn, stages = exchange.turn, exchange.turn.stages
        began, seconds = stages.speech_began, turn.speech_ended - record.started
        markers = exchange.only(stored.Marker)
        yield {
            **vars(turn),
            **vars(stages),
            **_time_cells(record, turn.speech_ended),
            "turn": turn.turn or None,
            "mode": exchange.mode,
            "gap": exchange.gap,
            "turn_end": None if turn.turn == NO_NUMBER else stages.turn_end,
            "prompt_tokens": turn.tokens.prompt,
            "cached_tokens": turn.tokens.cached,
            "completion_tokens": turn.tokens.completion,
            **_totals(exchange.only(stored.Call)),
            "failing": " ".join(sorted(exchange.failing)),
            "actions": " ".join([line.command for line in exchange.only(stored.Action) if line.ok]),
            "marker_count": len(markers),
            "markers": " | ".join(marker.text for marker in markers if marker.text),
            "speaker": " | ".join(exchange.speakers),
            "onset": None if began is None else round(seconds + began, 3),
            "duration": None if began is None else abs(began),
            "latency": exchange.latency,
            "decision": exchange.decision,
            "tools": " ".join([line.name for line in exchange.only(stored.Tool)]),
        }


def _visit_rows(record: Record) -> Iterator[Cells]:
    visit = Visit(record)
    turns = visit.exchanges
    heard = [exchange.turn for exchange in turns if exchange.turn.heard_words]
    phases = [line.phase for line in visit.only(stored.Phase) if line.phase]
    ended = ["unfinished", *(line.reason for line in visit.only(stored.End))][-1]
    # A turn has one decision, and may have had other proposals thrown away before it.
    decisions = Counter(exchange.decision for exchange in turns)
    actions = [action.command for action in visit.only(stored.Action) if action.ok]
    decisions["discarded"] += actions.count("regenerate")
    yield {
        "time": _time_cells(record, record.started)["time"],
        "local_time": record.local_start.strftime("%Y-%m-%d %H:%M:%S"),
        "length": round(visit.length, 3),
        "ended": "withdrawn" if record.withdrawn else ended,  # Release 0.1.0 had no such reason.
        "last_phase": phases[-1] if phases else None,
        "languages": " ".join(dict.fromkeys(turn.language for turn in heard)),
        "turns": len(turns),
        "visitor_turns": len(heard),
        "unanswered": sum(turn.outcome == "unanswered" for turn in heard),
        "faults": sum(exchange.turn.fault is not None for exchange in turns),
        "heard_words": sum(turn.heard_words for turn in heard),
        "spoken_words": sum(exchange.turn.spoken_words for exchange in turns),
        "median_gap": _median(exchange.gap for exchange in turns if exchange.is_model_answer),
        "median_latency": _median(exchange.latency for exchange in turns),
        **{decision: decisions[decision] for decision in _DECISIONS},
        "action_count": len(actions),
        "marker_count": len(visit.only(stored.Marker)),
        "tool_count": len(visit.only(stored.Tool)),
        **_totals(visit.only(stored.Call)),
    }


def _marker_rows(record: Record) -> Iterator[Cells]:
    return (cells | {"marker": line.text} for line, cells in _placed(record, stored.Marker))


def _action_rows(record: Record) -> Iterator[Cells]:
    decisions = Decisions()
    for line, cells in _placed(record, stored.Action, stored.Marker, stored.Proposal, stored.State):
        decision = decisions.take(line)
        if isinstance(line, stored.Marker):
            yield cells | {"command": "marker", "ok": True}
        elif isinstance(line, stored.Action):
            text, details = described(line)
            proposed = decisions.proposed if decision else None
            yield cells | {
                "text": text,
                "details": details,
                "decision": decision,
                "proposed": proposed,
            }


def _tool_rows(record: Record) -> Iterator[Cells]:
    for line, cells in _placed(record, stored.Tool):
        yield cells | {"tool": line.name, "duration": line.seconds}


TABLES = {
    "turns": Table((
        *_WHO, *_WHEN, "kind", "outcome", "mode", "language",
        "heard", "generated", "spoken", "heard_words", "spoken_words",
        "gap", "turn_end", "request", "first_token", "first_sentence",
        "prompt_tokens", "cached_tokens", "completion_tokens", "requests", *_TOTALS,
        "model", "fallback", "fault", "filler", "failing", "actions", "marker_count", "markers",
        *_PLACE, "speaker", "onset", "duration", "latency", "first_sound", "last_sound",
        "decision", "tools", *_DESIGN,
    ), _turn_rows),
    "visits": Table((
        *_WHO, "time", "local_time", "length", "ended", "last_phase", "languages",
        "turns", "visitor_turns", "unanswered", "faults", "heard_words", "spoken_words",
        "median_gap", "median_latency", *_DECISIONS, "action_count", "marker_count", "tool_count",
        *_TOTALS, *_DESIGN,
    ), _visit_rows),
    "actions": Table((
        *_WHO, *_WHEN, "origin", "command", "ok", "text", "details", "decision", "proposed",
        "error", *_PLACE, *_DESIGN,
    ), _action_rows),
    "markers": Table((*_WHO, *_WHEN, "origin", "marker", *_PLACE, *_DESIGN), _marker_rows),
    "tools": Table((
        *_WHO, *_WHEN, "tool", "ok", "duration", "arguments", "result", *_PLACE, *_DESIGN,
    ), _tool_rows),
}  # fmt: skip


def _placed(record: Record, *wanted: type[L]) -> list[tuple[L, Cells]]:
    """Each such line with its time and phase, and the turn towards which it counts."""
    rows: list[tuple[L, Cells]] = []
    place: Cells = {}
    turn, counted = None, 0
    for line in record.lines(stored.Turn, stored.Phase, *wanted):
        if isinstance(line, stored.Phase):
            place = {"phase": line.phase, "question": line.question}
        elif isinstance(line, stored.Turn):
            for _, cells in rows[counted:]:
                cells["turn"] = line.turn
            turn, counted = line.turn, len(rows)
        elif isinstance(line, wanted):  # It counts towards the last turn, unless another follows.
            rows.append(
                (line, vars(line) | place | _time_cells(record, line.time) | {"turn": turn})
            )
    return rows


def _totals(calls: Sequence[stored.Call]) -> Cells:
    return {
        "all_prompt_tokens": sum([call.tokens.prompt for call in calls]),
        "all_cached_tokens": sum([call.tokens.cached for call in calls]),
        "all_completion_tokens": sum([call.tokens.completion for call in calls]),
        "all_requests": len(calls),
    }


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(statistics.median(known), 3) if known else None


def _visit_cells(record: Record) -> Cells:
    """The keys survive programs that would read `007` as 7, or `NA` as missing."""
    return {
        "visit": record.name,
        "participant": record.participant,
        "condition": record.condition,
        "participant_key": record.participant and f"id:{record.participant}",
        "condition_key": record.condition and f"id:{record.condition}",
        "session": record.session,
        "order": " | ".join(record.order),
        "factors": " | ".join(f"{name}={level}" for name, level in record.factors.items()),
        "withdrawn": record.withdrawn,
        **{f"factor_{name}": level for name, level in record.factors.items()},
    }


def _time_cells(record: Record, moment: float) -> Cells:
    utc = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return {"time": utc.replace("+00:00", "Z"), "seconds": round(moment - record.started, 3)}
