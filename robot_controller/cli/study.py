"""The command that reads and corrects what the robot remembers of a participant."""

from pathlib import Path
from typing import Annotated

import typer

from robot_controller.cli.options import ConfigOption
from robot_controller.errors import ControllerError, UsageError


def memory(
    participant: Annotated[str, typer.Option(metavar="ID", help="Exactly as it was given.")],
    config: ConfigOption = None,
    replace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Put this file's text in its place.")
    ] = None,
) -> None:
    """Print what a participant's next session is told of their earlier ones, or correct it."""
    import asyncio

    from robot_controller.config.base import read_text_file
    from robot_controller.config.loading import load_settings
    from robot_controller.events import EventBus
    from robot_controller.stdio import without_controls
    from robot_controller.study.roster import Roster

    settings = load_settings(config)
    roster = Roster(settings, EventBus())
    if not roster.remembers:
        raise UsageError("These settings remember nobody. Check --config and `[study] remember`.")
    if replace:
        asyncio.run(roster.correct_memory(participant, read_text_file(replace)))
        typer.echo(f"Replaced the memory of {participant!r}. It holds from their next visit.")
    elif text := asyncio.run(roster.memory_of(participant)):
        typer.echo(without_controls(text))
    else:
        raise ControllerError(
            f"Nothing is remembered of {participant!r} in {settings.records.dir}. Check the id."
        )
