"""What the console knows of a study's participants: their groups, and the robot's memory."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

from aiohttp import web
from pydantic import BaseModel, ValidationError

from robot_controller.commands import ParticipantId
from robot_controller.control.web.commands import read_body
from robot_controller.errors import CommandError

_MAX_CORRECTION_BYTES = 2_000_000


class Roster(Protocol):
    """The part of the study's roster that the console uses. Its calls may raise `CommandError`."""

    @property
    def remembers(self) -> bool: ...
    async def participants(self) -> list[str]: ...
    async def group_sizes(self) -> dict[str, int]: ...
    async def memory_of(self, participant: str, /) -> str: ...
    async def correct_memory(self, participant: str, text: str, /) -> None: ...


class _Named(BaseModel):
    participant: ParticipantId


class _Correction(_Named):
    text: str
    was: str
    """The memory as the operator read it. A session may have added to it since."""


class ParticipantRoutes:
    """Answers the page's requests from the roster."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self.routes = [
            web.get("/study", self._study),
            web.get("/memory", self._memory),
            web.post("/memory", self._correct),
        ]

    async def _study(self, _request: web.Request) -> web.Response:
        with _refusals():
            groups = await self._roster.group_sizes()
            return web.json_response(
                {
                    "groups": list(groups.items()),
                    "participants": await self._roster.participants(),
                    "remembers": self._roster.remembers,
                }
            )

    async def _memory(self, request: web.Request) -> web.Response:
        with _refusals():
            named = _Named.model_validate(dict(request.query))
            return web.json_response({"text": await self._roster.memory_of(named.participant)})

    async def _correct(self, request: web.Request) -> web.Response:
        body = await read_body(request, _MAX_CORRECTION_BYTES, "That memory is too long.")
        with _refusals():
            correction = _Correction.model_validate_json(body)
            if await self._roster.memory_of(correction.participant) != correction.was:
                raise web.HTTPConflict(
                    text="The memory has changed since you opened it, so nothing was saved. "
                    "Copy your corrections, and open it again."
                )
            await self._roster.correct_memory(correction.participant, correction.text)
        return web.Response(status=204)


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    except ValidationError as error:
        problem = error.errors()[0]
        where = " ".join(map(str, problem["loc"])) or "body"
        raise web.HTTPBadRequest(text=f"{where}: {problem['msg']}") from None
