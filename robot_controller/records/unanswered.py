"""Finds the words that a record holds but no turn covers, and gives them turns of their own."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from robot_controller.records import format as stored

NEEDED = (stored.Turn, stored.Entry, stored.Hearing, stored.Action, stored.Controls)
NO_NUMBER = 0
"""The `turn` of one that the controller never finished."""
_FURTHEST_BACK = 200


class _Speech(NamedTuple):
    """One stretch of a visitor's speech."""

    place: int
    """Among the record's lines."""
    id: int | None
    """That of its entry, if it was recognised to its end."""
    text: str
    speaker: str | None
    began: float | None
    ended: float
    language: str


def with_unanswered(lines: Iterable[stored.Line]) -> list[stored.Line]:
    """The lines, among which are those in `NEEDED`, with each heard word in exactly one turn."""
    lines = list(lines)
    speeches = _speeches(lines)
    covered = _turns_covering(speeches, lines)
    if len(covered) == len(speeches):
        return lines
    turns = [(place, line) for place, line in enumerate(lines) if isinstance(line, stored.Turn)]
    added: dict[int, list[stored.Line]] = defaultdict(list)
    after = passed = 0
    for speech in speeches:
        after = max(after, covered.get(speech.place, speech.place))
        if speech.place in covered:
            continue
        # A turn's line is written as it ends, so one that began before these words may follow them.
        while passed < len(turns):
            place, turn = turns[passed]
            if place > after and (turn.heard_words or turn.speech_ended > speech.ended):
                break
            after, passed = max(after, place), passed + 1
        added[after].append(_turn_of(speech))
    return [each for place, line in enumerate(lines) for each in (line, *added.get(place, ()))]


def _speeches(lines: Sequence[stored.Line]) -> list[_Speech]:
    speeches: dict[int, _Speech] = {}
    partial: _Speech | None = None
    is_final, language = False, ""
    for place, line in enumerate(lines):
        if isinstance(line, stored.Entry):
            if line.kind == "heard" and line.text and line.id not in speeches:
                began, ended = (partial.began, partial.ended) if partial else (None, line.time)
                speech = _Speech(place, line.id, line.text, line.speaker, began, ended, language)
                speeches[line.id], is_final = speech, True
        elif isinstance(line, stored.Hearing):
            text = stored.edited(partial.text if partial else "", line.edits)
            began, is_final = partial.began if partial else line.time, False
            partial = _Speech(place, None, text, None, began, line.time, language) if text else None
        elif isinstance(line, stored.Controls):
            language = line.language
        elif isinstance(line, stored.Action) and line.command == "hear" and line.ok:
            is_final = False  # That entry was typed, and the speech goes on.
    cut_short = [partial] if partial and not is_final else []
    return [*speeches.values(), *cut_short]


def _turns_covering(speeches: Sequence[_Speech], lines: Sequence[stored.Line]) -> dict[int, int]:
    """By the place of each speech, that of its turn. It fills in `heard_entries` if missing."""
    by_id = {speech.id: speech for speech in speeches if speech.id is not None}
    by_place = {speech.place: speech for speech in by_id.values()}
    covered: dict[int, int] = {}
    waiting: dict[int, _Speech] = {}
    for place, line in enumerate(lines):
        if place in by_place and place not in covered:
            waiting[place] = by_place[place]
        elif isinstance(line, stored.Turn) and line.heard:
            if not line.heard_entries:
                matching = _matching(list(waiting.values())[-_FURTHEST_BACK:], line)
                line.heard_entries = [speech.id for speech in matching if speech.id is not None]
            for speech in (by_id[id] for id in line.heard_entries if id in by_id):
                covered[speech.place] = place
                waiting.pop(speech.place, None)
    return covered


def _matching(waiting: Sequence[_Speech], turn: stored.Turn) -> Sequence[_Speech]:
    """Release 0.1.0 named no entries: `heard` was a run of them, with spaces between."""
    heard, runs = turn.heard or "", []
    for last in range(len(waiting)):
        first, rest = last + 1, f" {heard}"
        while first and rest.endswith(f" {waiting[first - 1].text}"):
            first -= 1
            rest = rest[: -len(waiting[first].text) - 1]
        if first <= last:
            # Of two that match, as when someone repeats a word, the one of that moment.
            distance = abs(waiting[last].ended - turn.speech_ended - turn.stages.turn_end)
            runs.append((len(rest), distance, first, last))
    if not runs:
        return ()
    *_, first, last = min(runs)
    return waiting[first : last + 1]


def _turn_of(speech: _Speech) -> stored.Turn:
    began = None if speech.began is None else round(speech.began - speech.ended, 3)
    return stored.Turn(
        time=speech.ended,
        turn=NO_NUMBER,
        kind="answer",
        outcome="unanswered",
        language=speech.language,
        heard=speech.text,
        heard_words=len(speech.text.split()),
        spoken_words=0,
        speech_ended=speech.ended,
        stages=stored.Stages(turn_end=0, speech_began=began),
        tokens=stored.Tokens(),
        requests=0,
        fallback=False,
        filler=False,
        saw=[],
        heard_entries=None if speech.id is None else [speech.id],
        speaker=speech.speaker,
    )
