"""Shows a replay's answers beside the recorded ones."""

import dataclasses
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.table import Column, Table
from rich.text import Text

from robot_controller.records.export.report import render
from robot_controller.records.replay.plan import Plan
from robot_controller.records.replay.player import Answer, Pair
from robot_controller.records.spreadsheet import Cell, write_csv
from robot_controller.stdio import without_controls

_COLUMNS = (
    *("visit", "turn", "kind", "heard"),
    *(f"{side}_{f.name}" for side in ("recorded", "replayed") for f in dataclasses.fields(Answer)),
    "replayed_pictures",
)


@dataclass(frozen=True)
class Comparison:
    """A replay's results, as a table for the terminal or as a file."""

    plan: Plan
    pairs: Sequence[Pair]

    @property
    def summary(self) -> str:
        both = [(pair.recorded, pair.replayed) for pair in self.pairs if pair.replayed]
        return (
            "Median from request to first sentence: "
            f"{_median(old.first_sentence for old, _ in both)} recorded, "
            f"{_median(new.first_sentence for _, new in both)} replayed."
        )

    def table(self) -> Table:
        plan = self.plan
        headings = ("Visitor", f"Recorded\n{plan.recorded_with}", f"Replayed\n{plan.replayed_with}")
        table = Table(
            "Turn",
            *(
                Column(_text(heading), ratio=ratio, overflow="fold")
                for heading, ratio in zip(headings, (2, 3, 3), strict=True)
            ),
            box=box.HORIZONTALS,
            show_lines=True,
            expand=True,
        )
        for pair in self.pairs:
            heard = _text(pair.turn.heard or f"({pair.turn.kind})")
            table.add_row(
                str(pair.turn.turn or ""), heard, _cell(pair.recorded), _cell(pair.replayed)
            )
        return table

    def write(self, path: Path) -> None:
        if path.suffix.lower() == ".csv":
            write_csv(path, _COLUMNS, self._rows())
        else:
            render("replay.html", path, plan=self.plan, comparison=self, figures=_figures)

    def _rows(self) -> Iterator[dict[str, Cell]]:
        for pair in self.pairs:
            turn = pair.turn
            cells: list[Cell] = [self.plan.record.name, turn.turn or None, turn.kind, turn.heard]
            for answer in (pair.recorded, pair.replayed or Answer("")):
                cells += dataclasses.astuple(answer)
            yield dict(zip(_COLUMNS, [*cells, pair.pictures], strict=True))


def _figures(answer: Answer) -> str:
    figures = (
        answer.first_token is not None and f"first token {answer.first_token:.2f} s",
        answer.first_sentence is not None and f"first sentence {answer.first_sentence:.2f} s",
        answer.prompt_tokens and f"{answer.prompt_tokens:,} tokens",
        answer.note,
    )
    return ", ".join(figure for figure in figures if figure)


def _cell(answer: Answer | None) -> Text:
    if answer is None:
        return Text("(not the model's turn)", "dim")
    figures = _figures(answer)
    return _text(answer.text).append(figures and f"\n{figures}", "dim")


def _text(words: str) -> Text:
    """Neither markup nor a terminal's control codes."""
    return Text(without_controls(words))


def _median(values: Iterable[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{statistics.median(known):.2f} s" if known else "none"
