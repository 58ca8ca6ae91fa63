"""Checks the robot's APIs, voice and face. Only `behaviour_check` makes it speak or move."""

import contextlib
from collections.abc import Iterator

from robot_controller.config.settings import Settings
from robot_controller.robots.connecting import API_NAMES, cannot_reach, open_connection
from robot_controller.robots.furhat.appearance import find_face, find_voice, near_matches, voice_for
from robot_controller.robots.furhat.connection import Api, Connection, RobotError, Unreachable
from robot_controller.service.doctor.findings import Check, Outcome, Outcomes
from robot_controller.service.doctor.probes import probe
from robot_controller.text.language import Language

_LATE = "The robot stopped answering. Check its network, or restart it."


class RobotExamination:
    """The checks of the robot, with what the first finds out for the later ones."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.api: Api | None = None
        """The one that a controller would use, once the checks have run."""
        self.virtual = False

    def checks(self) -> Iterator[Check]:
        yield Check("Robot", self._apis(), 40, _LATE)
        yield Check("Voice", self._appearance(), 30, _LATE)

    def behaviour_check(self) -> Check:
        return Check("Behaviour", self._behaviours(), 600, _LATE)

    async def _apis(self) -> Outcomes:
        robot = self._settings.robot
        if robot.api == "console":
            yield "skipped", "The terminal stands in for it."
            return
        unreachable: list[Api] = []
        cause: Unreachable | None = None
        apis = [api for api in API_NAMES if robot.api in (api, "auto")]
        for api in apis:
            try:
                async with open_connection(robot, api) as connection:
                    if self.api is None:
                        self.api, self.virtual = api, await connection.is_virtual()
            except Unreachable as error:
                cause = cause or error
                unreachable.append(api)
            except RobotError as error:
                yield "failed", str(error)
            else:
                kind = "virtual Furhat" if self.virtual else "Furhat"
                yield "ok", f"The {API_NAMES[api]} of the {kind} at {robot.host} answers."
        if unreachable == apis:
            yield "failed", str(cannot_reach(robot, tuple(apis), cause))
        elif unreachable == ["remote"]:
            yield "skipped", "The Remote API is off, and is not needed."
        elif unreachable:
            fix = "Enable it in the robot's web interface for much quicker answers."
            yield "warning", f"The Realtime API is off. {fix}"

    async def _appearance(self) -> Outcomes:
        if self.api is None:
            yield "skipped", "It needs the robot."
            return
        settings = self._settings
        variants = [settings, *map(settings.for_condition, settings.conditions)]
        async with open_connection(settings.robot, self.api) as connection:
            for outcome in dict.fromkeys([await _voice(connection, each) for each in variants]):
                yield outcome
            for face in dict.fromkeys(each.voice.face for each in variants):
                if face is not None:
                    yield await _face(connection, face)

    async def _behaviours(self) -> Outcomes:
        if self.api is None:
            yield "skipped", "It needs the robot."
            return
        async with contextlib.aclosing(probe(self._settings)) as outcomes:
            async for outcome in outcomes:
                yield outcome


async def _voice(connection: Connection, settings: Settings) -> Outcome:
    language = settings.voice.language
    wanted = settings.voice.robot_voice(Language.load(language, settings).voice)
    current, voices = await connection.voices()
    online = "check that the robot is online: cloud voices load a while after a boot."
    if wanted is None:
        voice = voice_for(language, voices, current)
        problem = f"The robot has no voice for {language}. Correct voice.language, or {online}"
    else:
        voice = find_voice(wanted, voices, language)
        near = near_matches(wanted, [each.id for each in voices])
        problem = (
            f'The robot has no voice "{wanted}". The nearest are {near}. Name one, or {online}'
        )
    return ("ok", f"For {language}: {voice.id}") if voice else ("failed", problem)


async def _face(connection: Connection, wanted: str) -> Outcome:
    available = (await connection.faces()).available
    if not available:
        return "skipped", f'This API lists no faces, so "{wanted}" cannot be checked.'
    if face := find_face(wanted, available):
        return "ok", f"Face: {face}"
    near = near_matches(wanted, available)
    return "failed", f'The robot has no face "{wanted}". Set voice.face to one such as {near}.'
