"""The `robot-controller` command. Each subcommand imports its work late, so `--help` is quick."""

import contextlib
import errno
import gc
import io
import os
import sys
from typing import Annotated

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


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("robot-controller"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@exit_without_teardown()
def main() -> None:
    _steady_streams()
    # Importing makes many objects that all stay, and Python would walk them again and again.
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.001)  # how long a busy thread can keep the event loop waiting
    try:
        _run_subcommand()
    except (ControllerError, ExceptionGroup) as errors:
        if not isinstance(error := first_of(errors), ControllerError):
            raise
        with contextlib.suppress(OSError):
            print(error, file=sys.stderr)
        sys.exit(error.exit_code)


def _run_subcommand() -> None:
    try:
        app(prog_name="robot-controller")
    except (SystemExit, OSError):
        if loss := getattr(sys.stdout, "loss", None):
            raise ControllerError(f"Cannot write to standard output: {loss}.") from None
        raise


class _Output(io.TextIOWrapper):
    """A stream that remembers running out of room, so that no subcommand then exits with 0."""

    loss: str | None = None

    def write(self, text: str) -> int:
        try:
            return super().write(text)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                self.loss = error.strerror
            raise


def _steady_streams() -> None:
    # If a standard stream is closed, the next file or socket would get its number, and its text.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    # Unbuffered, or the exit would wait for a blocked pipe. A Windows pipe lacks some letters.
    sys.stdout, sys.stderr = (
        _Output(
            open(number, "wb", buffering=0, closefd=False),  # noqa: SIM115
            getattr(stream, "encoding", None),
            errors="replace",
            write_through=True,
        )
        for number, stream in ((1, sys.stdout), (2, sys.stderr))
    )
