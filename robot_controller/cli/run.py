import os
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from robot_controller.cli.exiting import stop_signals
from robot_controller.cli.options import ConfigOption, VideoOption
from robot_controller.errors import CommandError, UsageError


def run(
    config: ConfigOption = None,
    video: VideoOption = None,
    script: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Answer these turns in the terminal: a JSON array of strings, or a line per turn.",
        ),
    ] = None,
    host: Annotated[str | None, typer.Option(help="The robot's name or address.")] = None,
    api: Annotated[str | None, typer.Option(help="auto, realtime, remote or console.")] = None,
    participant: Annotated[
        str | None, typer.Option(metavar="ID", help="Start with this participant's visit.")
    ] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="NAME", help="Their condition. By default it is assigned.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log every event.")] = False,
) -> None:
    """Hold conversations through a Furhat, or in the terminal."""
    # Until the controller runs and takes these over, there is nothing to finish.
    for number in stop_signals():
        signal.signal(number, lambda *_: os._exit(0))

    from robot_controller.cli.stopping import run_until_stopped
    from robot_controller.commands import parse_command
    from robot_controller.config.loading import load_settings
    from robot_controller.control.script import read_script

    if script and api not in (None, "console"):
        raise UsageError("--script answers in the terminal, so it cannot go with --api.")
    robot: dict[str, Any] = {"host": host, "api": "console" if script else api}
    settings = load_settings(
        config,
        robot={key: value for key, value in robot.items() if value is not None},
        camera={"source": str(video.absolute())} if video else {},
    )
    turns = read_script(script) if script else None
    if condition is not None and condition not in settings.conditions:
        known = ", ".join(settings.conditions) or "none"
        raise UsageError(f"--condition: there is no {condition!r}. The settings have: {known}.")
    first_visit = None
    if participant is not None or condition is not None:
        try:
            first_visit = parse_command(
                {"command": "new_visit", "participant": participant, "condition": condition}
            )
        except CommandError:
            raise UsageError("--participant: an id has 1 to 200 printable characters.") from None

    from robot_controller.app import Controller
    from robot_controller.runner import serve, sole_use_of
    from robot_controller.service.logs import configure_logs

    configure_logs(verbose)
    with sole_use_of(settings.robot):
        run_until_stopped(serve(Controller(settings), turns, first_visit))
