"""The `robot-controller` command. Each subcommand imports its work late, so `--help` is quick."""

import io
import sys

import typer

from robot_controller.cli.demo import demo
from robot_controller.cli.doctor import doctor
from robot_controller.cli.records import erase, export, replay
from robot_controller.cli.run import run
from robot_controller.cli.simulate import simulate
from robot_controller.errors import ControllerError, first_of

app = typer.Typer(
    help="Lets a Furhat social robot chat about what it sees.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (run, demo, simulate, doctor, export, erase, replay):
    app.command()(_command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows pipe cannot encode every language
    try:
        app(prog_name="robot-controller")
    except (ControllerError, ExceptionGroup) as errors:
        if not isinstance(error := first_of(errors), ControllerError):
            raise
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
