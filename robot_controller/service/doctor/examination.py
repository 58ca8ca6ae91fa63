"""Runs the checks one after another, so that none disturbs another's timings."""

from collections.abc import Callable, Iterator

from robot_controller.config.settings import Settings
from robot_controller.service.doctor.camera import camera_check
from robot_controller.service.doctor.findings import Check, Finding, Outcomes
from robot_controller.service.doctor.models import model_checks
from robot_controller.service.doctor.robot import RobotExamination
from robot_controller.service.doctor.study import study_checks
from robot_controller.service.doctor.surroundings import surrounding_checks
from robot_controller.service.doctor.tools import tool_checks
from robot_controller.service.doctor.voice import own_voice_check


async def examine(
    settings: Settings,
    build: Callable[[Settings], object],
    tell: Callable[[Finding], None],
    *,
    try_behaviours: bool = False,
) -> None:
    """`build` makes a controller without running it, which reads every file that it needs."""
    told: set[str] = set()

    def tell_once(finding: Finding) -> None:
        if finding.verdict == "failed" and finding.text in told:
            finding = Finding(finding.subject, "failed", "As above.", finding.exit_code)
        told.add(finding.text)
        tell(finding)

    async def can_start() -> Outcomes:
        build(settings)
        yield "ok", "They are valid."

    def checks() -> Iterator[Check]:
        yield Check("Settings", can_start(), 30, "Reading their files took too long.")
        robot = RobotExamination(settings)
        yield from robot.checks()
        yield own_voice_check(settings, robot.api)
        yield camera_check(settings, robot.api, robot.virtual)
        yield from model_checks(settings)
        yield from tool_checks(settings)
        yield from surrounding_checks(settings)
        yield from study_checks(settings)
        if try_behaviours:
            yield robot.behaviour_check()

    for check in checks():
        await check.run(tell_once)
