"""The `robot-controller` command. Each subcommand imports its work late, so `--help` is quick."""

import sys

import typer

from robot_controller.cli.demo import demo
from robot_controller.cli.doctor import doctor
from robot_controller.cli.records import erase, export, replay
from robot_controller.cli.run import run
from robot_controller.cli.simulate import simulate
from robot_controller.errors import ControllerError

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
    try:
        app(prog_name="robot-controller")
    except* ControllerError as errors:
        error: BaseException = errors
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        print(error, file=sys.stderr)
        exit_code = getattr(error, "exit_code", 1)
    else:
        exit_code = 0
    sys.exit(exit_code)
