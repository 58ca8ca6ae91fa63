"""The rows of the exported tables. docs/records.md explains each column."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from robot_controller.records import format as stored
from robot_controller.records.export.spans import Decisions, spans, story
from robot_controller.records.reading import Record
from robot_controller.records.spreadsheet import Cell
from robot_controller.records.unanswered import NO_NUMBER

Cells = dict[str, Cell]
L = TypeVar("L", bound=stored.Line)

_WHO = ("visit", "participant", "condition", "participant_key", "condition_key")
_WHEN = ("turn", "time", "seconds")
_DESIGN = ("session", "order", "factors", "withdrawn")
_PLACE = ("phase", "question")
_TOTALS = ("all_prompt_tokens", "all_cached_tokens", "all_completion_tokens", "all_requests")
_DECISIONS = ("accepted", "edited", "discarded")


class Table(NamedTuple):
    columns: Sequence[str]
    rows_of: Callable[[Record], Iterable[Cells]]

    def columns_for(self, records: Iterable[Record]) -> list[str]:
        """Each of the study's factors has one of its own."""
        factors = dict.fromkeys(name for record in records for name in record.factors)
        return [*self.columns, *(f"factor_{name}" for name in factors)]

    def rows(self, records: Iterable[Record], columns: Sequence[str]) -> Iterator[Cells]:
        for record in records:
            shared = dict.fromkeys(columns) | _visit_cells(record)
            for cells in self.rows_of(record):
                yield shared | cells


def _turn_rows(record: Record) -> Iterator[Cells]:
    for span in spans(record, story(record)):
        turn, stages = span.turn, span.turn.stages
        began, seconds = stages.speech_began, turn.speech_ended - record.started
        yield {
            **_time_cells(record, turn.speech_ended),
            "turn": turn.turn or None,
            "kind": turn.kind,
            "outcome": turn.outcome,
            "mode": span.mode,
            "language": turn.language,
            "heard": turn.heard,
            "generated": turn.generated,
            "spoken": turn.spoken,
            "heard_words": turn.heard_words,
            "spoken_words": turn.spoken_words,
            "gap": span.gap,
            "turn_end": None if turn.turn == NO_NUMBER else stages.turn_end,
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
            "phase": turn.phase,
            "question": turn.question,
            "speaker": " | ".join(span.speakers),
            "onset": None if began is None else round(seconds + began, 3),
            "duration": None if began is None else abs(began),
            "latency": span.latency,
            "first_sound": stages.first_sound,
            "last_sound": stages.last_sound,
            "decision": span.decision,
            "tools": " ".join(span.tools),
        }


def _visit_rows(record: Record) -> Iterator[Cells]:
    lines = story(record)
    turns = list(spans(record, lines))
    heard = [span.turn for span in turns if span.turn.heard_words]
    calls = _only(stored.Call, lines)
    phases = [line.phase for line in _only(stored.Phase, lines) if line.phase]
    ends = _only(stored.End, lines)
    # A turn has one decision, and may have had other proposals thrown away before it.
    decisions = Counter(span.decision for span in turns)
    actions = [action.command for action in _only(stored.Action, lines) if action.ok]
    decisions["discarded"] += actions.count("regenerate")
    yield {
        "time": _time_cells(record, record.started)["time"],
        "local_time": record.local_start.strftime("%Y-%m-%d %H:%M:%S"),
        "length": round(length_of(record, lines), 3),
        "ended": ends[-1].reason if ends else "unfinished",
        "last_phase": phases[-1] if phases else None,
        "languages": " ".join(dict.fromkeys(turn.language for turn in heard)),
        "turns": len(turns),
        "visitor_turns": len(heard),
        "unanswered": sum(turn.outcome == "unanswered" for turn in heard),
        "faults": sum(span.turn.fault is not None for span in turns),
        "heard_words": sum(turn.heard_words for turn in heard),
        "spoken_words": sum(span.turn.spoken_words for span in turns),
        "median_gap": _median(span.gap for span in turns if span.is_the_model_s),
        "median_latency": _median(span.latency for span in turns),
        **{decision: decisions[decision] for decision in _DECISIONS},
        "action_count": len(actions),
        "marker_count": len(_only(stored.Marker, lines)),
        "tool_count": len(_only(stored.Tool, lines)),
        "all_prompt_tokens": sum(call.tokens.prompt for call in calls),
        "all_cached_tokens": sum(call.tokens.cached for call in calls),
        "all_completion_tokens": sum(call.tokens.completion for call in calls),
        "all_requests": len(calls),
    }


def _marker_rows(record: Record) -> Iterator[Cells]:
    for line, cells in _placed(record, stored.Marker):
        if isinstance(line, stored.Marker):
            yield cells | {"origin": line.origin, "marker": line.text}


def _action_rows(record: Record) -> Iterator[Cells]:
    decisions = Decisions()
    for line, cells in _placed(record, stored.Action, stored.Marker, stored.Proposal, stored.State):
        decision = decisions.take(line)
        if isinstance(line, stored.Marker):
            yield cells | {
                "origin": line.origin,
                "command": "marker",
                "ok": True,
                "text": line.text,
            }
        elif isinstance(line, stored.Action):
            text, details = described(line)
            yield cells | {
                "origin": line.origin,
                "command": line.command,
                "ok": line.ok,
                "text": text,
                "details": details,
                "decision": decision,
                "proposed": decisions.proposed if decision else None,
                "error": line.error,
            }


def _tool_rows(record: Record) -> Iterator[Cells]:
    for line, cells in _placed(record, stored.Tool):
        if isinstance(line, stored.Tool):
            yield cells | {
                "tool": line.name,
                "ok": line.ok,
                "duration": line.seconds,
                "arguments": line.arguments,
                "result": line.result,
            }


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


def length_of(record: Record, lines: Sequence[stored.Line]) -> float:
    """In seconds. A visit that never ended lasted at least until its last line."""
    if ends := _only(stored.End, lines):
        return ends[-1].seconds
    return max([record.started, *(line.time for line in lines)]) - record.started


def described(action: stored.Action) -> tuple[str | None, str]:
    """Its words or the one thing that it chose, and then its other arguments."""
    arguments = {
        key: value
        for key, value in (action.arguments or {}).items()
        if value is not None and key != "proposal" and (value is not False or key == "given")
    }
    if "given" in arguments:
        return "given" if arguments["given"] else "withdrawn", ""
    chief = ("text", "name", "mode", "language", "microphone", "colour")
    text = next((str(arguments.pop(key)) for key in chief if key in arguments), None)
    return text, " ".join(k if v is True else f"{k}={v}" for k, v in arguments.items())


def _placed(record: Record, *wanted: type[stored.Line]) -> Iterator[tuple[stored.Line, Cells]]:
    """Each such line with its time and phase, and the turn towards which it counts."""
    waiting: list[tuple[stored.Line, Cells]] = []
    place: Cells = {}
    turn = None
    for line in record.lines(stored.Turn, stored.Phase, *wanted):
        if isinstance(line, stored.Phase):
            place = {"phase": line.phase, "question": line.question}
        elif isinstance(line, stored.Turn):
            turn = line.turn
            yield from ((each, cells | {"turn": turn}) for each, cells in waiting)
            waiting.clear()
        else:
            waiting.append((line, place | _time_cells(record, line.time)))
    yield from ((each, cells | {"turn": turn}) for each, cells in waiting)


def _only(kind: type[L], lines: Iterable[stored.Line]) -> list[L]:
    return [line for line in lines if isinstance(line, kind)]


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
