"""The commands that work on records: export, erase and replay."""

import contextlib
import sys
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robot_controller.cli.options import ConfigOption
from robot_controller.errors import ControllerError, UsageError

if TYPE_CHECKING:
    from rich.progress import Progress

ParticipantOption = Annotated[str | None, typer.Option(metavar="ID", help="Only their visits.")]
WithdrawnOption = Annotated[
    bool, typer.Option("--include-withdrawn", help="Also visits in which consent was withdrawn.")
]
_DAY: dict[str, Any] = {"formats": ["%Y-%m-%d"], "metavar": "YYYY-MM-DD"}


class Rows(StrEnum):
    TURNS = "turns"
    VISITS = "visits"
    ACTIONS = "actions"
    MARKERS = "markers"
    TOOLS = "tools"


def export(
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .csv table, or an .html report to read.")
    ],
    config: ConfigOption = None,
    participant: ParticipantOption = None,
    rows: Annotated[Rows, typer.Option(help="What the table has a row for.")] = Rows.TURNS,
    semicolons: Annotated[
        bool,
        typer.Option("--semicolons", help="Semicolons and decimal commas, for a European Excel."),
    ] = False,
    first_day: Annotated[
        datetime | None, typer.Option("--from", help="The first day, in local time.", **_DAY)
    ] = None,
    last_day: Annotated[datetime | None, typer.Option("--to", help="The last day.", **_DAY)] = None,
    include_withdrawn: WithdrawnOption = False,
) -> None:
    """Write the records as a table for analysis, or as a report."""
    from robot_controller.records.export.tables import TABLES
    from robot_controller.records.selection import consenting, visits_of, within
    from robot_controller.records.spreadsheet import write_csv

    _check_output(out)
    is_table = out.suffix.lower() == ".csv"
    if not is_table and (semicolons or rows is not Rows.TURNS):
        raise UsageError("--rows and --semicolons are for a .csv file.")
    with _explained(f"export to {out}"), _progress() as progress:
        bar = progress.add_task("Searching", total=None)
        records = within(visits_of(participant, config, _warn), first_day, last_day)
        records = records if include_withdrawn else consenting(records, _warn)
        what = _counted(len(records), "visit")
        progress.update(bar, description="Writing")
        tracked = progress.track(records, task_id=bar)
        if is_table:
            columns = TABLES[rows].columns_for(records)
            table = TABLES[rows].rows(tracked, columns)
            count = write_csv(out, columns, table, semicolons=semicolons)
            if rows is not Rows.VISITS:
                thing = "tool call" if rows is Rows.TOOLS else rows.removesuffix("s")
                what = f"{_counted(count, thing)} of {what}"
        else:
            from robot_controller.records.export.report import write_report

            write_report(out, records, tracked)
    typer.echo(f"Wrote {what} to {out}.")


def erase(
    participant: Annotated[str, typer.Option(metavar="ID", help="Exactly as it was given.")],
    config: ConfigOption = None,
) -> None:
    """Remove everything that the records hold of one participant."""
    from robot_controller.records import erasure
    from robot_controller.records.folder import Folder
    from robot_controller.records.selection import records_folder

    root = records_folder(config, _warn)
    with _explained(f"finish erasing in {root}"), _progress() as progress:
        progress.add_task("Searching", total=None)
        done = erasure.erase(Folder(root), participant)
    similar = ", ".join(map(repr, sorted(done.similar)))
    if not (done.records or done.others or done.mentions):
        hint = f"Did you mean {similar}?" if similar else "Check the id, and --config."
        raise ControllerError(f"There is nothing of {participant!r} in {root}. {hint}")
    visits, pictures = len(done.records), sum(done.records.values())
    typer.echo(
        f"Erased {participant!r} from {root}: {_counted(visits, 'visit')}, "
        f"{_counted(pictures, 'picture')} and {_counted(len(done.others), 'study file')}."
    )
    for path in [*done.records, *done.sounds, *done.others]:
        typer.echo(f"  removed {path.relative_to(root)}")
    for path in done.mentions:
        typer.echo(f"  took their id out of {path.relative_to(root)}")
    for path in done.left:
        typer.echo(f"  left {path.relative_to(root)}, which the controller did not write")
    if similar:
        typer.echo(f"Not erased, though the id is much the same: {similar}.")
    typer.echo(
        "This cannot reach exports, saved replays, backups, or what a model's provider keeps. "
        "Delete those, or export again."
    )


def replay(
    visit: Annotated[
        str | None, typer.Argument(help="Its name, id or file. Leave it out for a list.")
    ] = None,
    config: ConfigOption = None,
    participant: ParticipantOption = None,
    condition: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this condition, not the visit's own.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Another model.")] = None,
    provider: Annotated[str | None, typer.Option(help="Such as ollama or embedded.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Another server.")] = None,
    persona: Annotated[Path | None, typer.Option(metavar="FILE", help="Another persona.")] = None,
    strategy: Annotated[str | None, typer.Option(help="summarise, latest or none.")] = None,
    own_answers: Annotated[
        bool,
        typer.Option("--own-answers", help="Remember the new answers, not the recorded ones."),
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save it, as .html or .csv.")
    ] = None,
    include_withdrawn: WithdrawnOption = False,
) -> None:
    """Put a recorded visit to another model, persona or strategy, and compare the answers."""
    from rich.console import Console

    from robot_controller.cli.stopping import run_until_stopped
    from robot_controller.records.replay import player
    from robot_controller.records.replay.comparison import Comparison
    from robot_controller.records.replay.plan import Plan
    from robot_controller.records.selection import choose, consenting, named

    if out:
        _check_output(out)
    flags: dict[str, dict[str, Any]] = {
        "model": _given(name=model, provider=provider, base_url=base_url),
        "persona": {"file": persona} if persona else {},
        "memory": _given(strategy=strategy),
    }
    pairs: list[player.Pair] = []
    with _explained("replay"):
        with _progress() as progress:
            progress.add_task("Searching", total=None)
            records = named(visit, participant, config, _warn)
        record = choose(records if include_withdrawn else consenting(records, _warn))
        plan = Plan(record, config, condition, flags)
        comparison = Comparison(plan, pairs)
        for caveat in plan.caveats:
            _warn(caveat)
        try:
            with _progress() as progress:
                bar = progress.add_task("Replaying", total=len(plan.turns))

                def take(pair: player.Pair) -> None:
                    pairs.append(pair)
                    progress.advance(bar)

                run_until_stopped(player.replay(plan, take, own_answers=own_answers))
        finally:  # Answers that were paid for are shown, whatever stopped the rest.
            if any(pair.replayed for pair in pairs):
                Console().print(comparison.table())
                typer.echo(comparison.summary)
        if len(pairs) < len(plan.turns):
            _warn(f"Stopped after {_counted(len(pairs), 'turn')}. Nothing was saved.")
        elif not any(pair.replayed and pair.replayed.text for pair in pairs):
            raise ControllerError("The model answered none of the turns.")
        elif out:
            comparison.write(out)
            typer.echo(f"Wrote {out}.")


def _check_output(out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".html"):
        raise UsageError(f"--out: {out} should end in .csv or .html.")
    if not out.parent.is_dir():
        raise UsageError(f"--out: there is no folder {out.parent}. Create it first.")


@contextlib.contextmanager
def _explained(aim: str) -> Iterator[None]:
    from robot_controller.records.folder import cause

    try:
        yield
    except OSError as error:
        file = error.filename2 or error.filename
        raise ControllerError(
            f"Cannot {aim}: {cause(error)}{f' ({file})' if file else ''}. Check free space and "
            "permissions, close any program that has the file open, and try again."
        ) from None


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def _warn(text: str) -> None:
    print(text, file=sys.stderr)


def _given(**flags: str | None) -> dict[str, str]:
    return {key: value for key, value in flags.items() if value is not None}


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
