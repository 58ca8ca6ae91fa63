"""Asks a robot about behaviour that its documentation leaves open. It speaks a few sentences."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from robot_controller.config.robot import RobotSettings
from robot_controller.robots.furhat.apis import API_NAMES, open_connection
from robot_controller.robots.furhat.connection import Patience, Refused, RobotError
from robot_controller.robots.furhat.realtime.connection import RealtimeConnection
from robot_controller.robots.furhat.remote.connection import RemoteConnection
from robot_controller.service.doctor.probes.realtime import RealtimeTrials
from robot_controller.service.doctor.probes.remote import RemoteTrials


async def probe(
    settings: RobotSettings, patience: Patience | None = None
) -> AsyncIterator[tuple[str, str]]:
    """Each question with what this robot does, for the APIs that the settings allow.

    It takes a minute or two, needs a quiet room, and yields nothing that anyone said.
    """
    patience = patience or Patience()
    for api, name in API_NAMES.items():
        if settings.api not in (api, "auto"):
            continue
        try:
            async with open_connection(settings, api, patience) as connection:
                trials: RealtimeTrials | RemoteTrials
                if isinstance(connection, RealtimeConnection):
                    trials = RealtimeTrials(connection, settings)
                else:
                    assert isinstance(connection, RemoteConnection)
                    trials = RemoteTrials(connection)
                try:
                    for question, trial in trials.questions().items():
                        await connection.rest()
                        await asyncio.sleep(patience.heartbeat)  # for the last one's replies
                        try:
                            answer = await trial()
                        except Refused as refusal:
                            answer = str(refusal)
                        yield f"{name}: {question}", answer
                finally:
                    with contextlib.suppress(RobotError):
                        await connection.rest()
        except RobotError as error:
            yield f"{name}: can it be used?", str(error)
