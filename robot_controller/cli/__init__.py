"""The `robot-controller` command. Each subcommand imports its work late, so `--help` is quick."""

import contextlib
import gc
import io
import os
import sys

import typer

from robot_controller.cli.demo import demo
from robot_controller.cli.doctor import doctor
from robot_controller.cli.exiting import exit_without_teardown
from robot_controller.cli.records import erase, export, replay
from robot_controller.cli.run import run
from robot_controller.cli.simulate import simulate
from robot_controller.cli.study import memory
from robot_controller.errors import ControllerError, first_of

app = typer.Typer(
    help="Lets a Furhat social robot chat about what it sees.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (run, demo, simulate, doctor, export, erase, replay, memory):
    app.command()(_command)


@exit_without_teardown()
def main() -> None:
    _steady_streams()
    # Importing makes many objects that all stay, and Python would walk them again and again.
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.001)  # how long a busy thread can keep the event loop waiting
    try:
        app(prog_name="robot-controller")
    except (ControllerError, ExceptionGroup) as errors:
        if not isinstance(error := first_of(errors), ControllerError):
            raise
        with contextlib.suppress(OSError):
            print(error, file=sys.stderr)
        sys.exit(error.exit_code)


def _steady_streams() -> None:
    # If a standard stream is closed, the next file or socket would get its number, and its text.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    # Unbuffered, or the exit would wait for a blocked pipe. A Windows pipe lacks some letters.
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            open(number, "wb", buffering=0, closefd=False),  # noqa: SIM115
            getattr(stream, "encoding", None),
            errors="replace",
            write_through=True,
        )
        for number, stream in ((1, sys.stdout), (2, sys.stderr))
    )
