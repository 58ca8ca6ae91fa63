from typing import Annotated

import typer

from robot_controller.cli.options import ConfigOption
from robot_controller.errors import ControllerError

_STYLES = {
    "ok": "green",
    "found": "cyan",
    "skipped": "dim",
    "warning": "yellow",
    "failed": "bold red",
}


def doctor(
    config: ConfigOption = None,
    robot: Annotated[
        bool,
        typer.Option(
            "--robot",
            help="Also time the robot, and try its undocumented behaviours. It will speak, and "
            "ask you to say one sentence.",
        ),
    ] = False,
) -> None:
    """Check the settings, robot, camera, model and broker, and say how to fix each failure."""
    from robot_controller.config.loading import load_settings

    settings = load_settings(config)

    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from robot_controller.app import Controller
    from robot_controller.cli.stopping import run_until_stopped
    from robot_controller.service.doctor.examination import examine
    from robot_controller.service.doctor.findings import Finding
    from robot_controller.service.logs import configure_logs
    from robot_controller.stdio import printable

    configure_logs(verbose=False)
    console = Console(highlight=False)
    findings: list[Finding] = []

    def show(finding: Finding) -> None:
        findings.append(finding)
        head = Text.assemble(
            (f"{finding.verdict:8}", _STYLES[finding.verdict]), f"{finding.subject:10}"
        )
        if console.is_terminal:
            row = Table.grid()
            row.add_column(width=len(head))
            row.add_column(overflow="fold")
            row.add_row(head, Text(printable(finding.text)))
            console.print(row)
        else:
            console.print(head + printable(finding.text), soft_wrap=True)

    async def run_checks() -> int:
        await examine(settings, Controller, show, try_behaviours=robot)
        verdicts = [finding.verdict for finding in findings]
        print(f"\nFailures: {verdicts.count('failed')}. Warnings: {verdicts.count('warning')}.")
        return max(finding.exit_code for finding in findings)

    if (exit_code := run_until_stopped(run_checks())) is None:
        raise ControllerError("Stopped before all the checks were done.")
    raise typer.Exit(exit_code)
