"""Asks a robot about behaviour that its documentation leaves open. It speaks a few sentences."""

import asyncio
import contextlib

from robot_controller.config.settings import Settings
from robot_controller.robots.connecting import API_NAMES, open_connection
from robot_controller.robots.furhat.connection import Connection, Patience, Refused, RobotError
from robot_controller.robots.furhat.realtime.connection import RealtimeConnection
from robot_controller.robots.furhat.remote.connection import RemoteConnection
from robot_controller.service.doctor.findings import Outcomes
from robot_controller.service.doctor.probes.common import Questions
from robot_controller.service.doctor.probes.realtime import RealtimeTrials
from robot_controller.service.doctor.probes.remote import RemoteTrials
from robot_controller.service.doctor.probes.timing import TimingTrials
from robot_controller.service.doctor.voice import SLOW_SYNTHESIS


async def probe(settings: Settings, patience: Patience | None = None) -> Outcomes:
    """Each question with what this robot does, for the APIs that the settings allow.

    It takes a few minutes, needs a quiet room, and yields nothing that anyone said.
    """
    patience, synthesis = patience or Patience(), None
    for api, name in API_NAMES.items():
        if settings.robot.api not in (api, "auto"):
            continue
        try:
            async with open_connection(settings.robot, api, patience) as connection:
                questions, timed = _trials(connection, settings)
                try:
                    for question, trial in questions.items():
                        await connection.rest()
                        await asyncio.sleep(patience.heartbeat)  # for the last one's replies
                        try:
                            answer = await trial()
                        except Refused as refusal:
                            answer = str(refusal)
                        yield "found", f"{name}: {question} {answer}"
                finally:
                    synthesis = synthesis or timed.synthesis
                    with contextlib.suppress(RobotError):
                        await connection.rest()
        except RobotError as error:
            yield "found", f"{name}: can it be used? {error}"
    if synthesis and synthesis > SLOW_SYNTHESIS and settings.voice.engine == "robot":
        fix = 'Set [voice] engine = "piper", which needs the Realtime API: see docs/voice.md.'
        yield "warning", f"The robot's voice adds {synthesis:.1f} s to every answer. {fix}"


def _trials(
    connection: Connection, settings: Settings
) -> tuple[Questions, TimingTrials | RemoteTrials]:
    """The questions for this API, and the trials among them that time the voice."""
    if isinstance(connection, RemoteConnection):
        trials = RemoteTrials(connection)
        return trials.questions(), trials
    assert isinstance(connection, RealtimeConnection)
    timing = TimingTrials(connection, settings)
    return timing.questions() | RealtimeTrials(connection, settings.robot).questions(), timing
