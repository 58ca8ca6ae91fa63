"""Decides which messages become commands, carries them out, and answers each."""

import asyncio
import binascii
import json
from collections import defaultdict, deque
from typing import Any

from pydantic_core import from_json

from robot_controller.commands import Attach, Command, Pause, Say, Send, Stop, parse_command
from robot_controller.concurrency import Channel, now
from robot_controller.control.topics import RESULT, Outgoing, say_id_for
from robot_controller.errors import CommandError, ControllerError
from robot_controller.events import Origin

MAX_MESSAGE_BYTES = 10_000_000
MAX_ATTACHING = 4
MAX_RATE = 20
"""Commands of one kind in a second. A chatty sensor's notes thus never crowd out a stop."""
MAX_WAITING = 50
"""Commands awaiting their turn, beyond which only a stop or a pause is taken."""
ID_SECONDS = 600
_COMMAND_SECONDS, _ATTACH_SECONDS = 10, 180
_SLICE = 400_000

Id = str | int


class Inbox:
    """The commands of one link. It outlives a connection, so that a later repeat is known."""

    def __init__(
        self, send: Send, origin: Origin, group: asyncio.TaskGroup, results: Channel[Outgoing]
    ) -> None:
        self._send, self._group, self._results = send, group, results
        self._origin: Origin = origin
        self._accepted: dict[Id, float] = {}
        self._recent: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=MAX_RATE))
        self._turn = asyncio.Lock()
        self._waiting: set[asyncio.Task[None]] = set()
        self._attaching: set[asyncio.Task[None]] = set()

    async def receive(self, payload: bytes | bytearray, *, retained: bool) -> None:
        """It waits for no command, so that a flood is refused as it arrives, and never piles up."""
        identifier = None
        try:
            data = _read_object(payload)
            identifier = _take_id(data)
            if retained:
                raise CommandError("A retained command is never carried out. Send it unretained.")
            command = parse_command(await _with_bytes(data))
            if isinstance(command, Say) and identifier is not None:
                command = command.model_copy(update={"id": say_id_for(identifier)})
            self._admit(command, identifier)
        except CommandError as error:
            self._answer(identifier, None, str(error))
            return
        # The group owns it, so that losing the broker cannot cut a command short.
        task = self._group.create_task(self._take_turn(command, identifier))
        tasks = self._attaching if isinstance(command, Attach) else self._waiting
        tasks.add(task)
        task.add_done_callback(tasks.discard)

    def _admit(self, command: Command, identifier: Id | None) -> None:
        while self._accepted and now() - next(iter(self._accepted.values())) > ID_SECONDS:
            del self._accepted[next(iter(self._accepted))]
        if identifier in self._accepted:
            raise CommandError("A command with this id was already accepted, and is not repeated.")
        recent = self._recent[command.command]
        if len(recent) == MAX_RATE and now() - recent[0] < 1:
            raise CommandError(f"More than {MAX_RATE} of this command in a second. Slow down.")
        if len(self._waiting) >= MAX_WAITING and not isinstance(command, Stop | Pause):
            raise CommandError(f"{MAX_WAITING} commands are waiting. Slow down.")
        if isinstance(command, Attach) and len(self._attaching) >= MAX_ATTACHING:
            raise CommandError(f"{MAX_ATTACHING} files are being read. Wait for their results.")
        recent.append(now())
        if identifier is not None:
            self._accepted[identifier] = now()

    async def _take_turn(self, command: Command, identifier: Id | None) -> None:
        """Commands start in order, and each waits for the last, unless that is an attachment."""
        async with self._turn:
            if not isinstance(command, Attach):
                await self._carry_out(command, identifier, _COMMAND_SECONDS)
                return
        await self._carry_out(command, identifier, _ATTACH_SECONDS)

    async def _carry_out(self, command: Command, identifier: Id | None, seconds: float) -> None:
        problem = None
        try:
            async with asyncio.timeout(seconds):
                await self._send(command, self._origin)
        except TimeoutError:
            problem = f"It was not done within {seconds} s."
        except ControllerError as error:
            problem = str(error)
            if identifier is not None:
                self._accepted.pop(identifier, None)  # Nothing was done, so it may be tried again.
        self._answer(identifier, command.command, problem)

    def _answer(self, identifier: Id | None, command: str | None, error: str | None) -> None:
        result = {"id": identifier, "command": command, "ok": error is None, "error": error}
        self._results.put(Outgoing(RESULT, json.dumps(result)))


def _read_object(payload: bytes | bytearray) -> dict[str, Any]:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise CommandError("The message is larger than 10 MB. Attach a large file by its URL.")
    # Parsing millions of values would hold up the dialogue; a long string is quick.
    if payload.count(b",") > 10_000:
        raise CommandError("The message has far too many values for a command.")
    try:
        data = from_json(payload.decode("utf-8-sig"), cache_strings=False)
    except ValueError:
        data = None
    if not isinstance(data, dict):
        raise CommandError('Send a JSON object in UTF-8, such as {"command": "say", "text": "Hi"}.')
    return data


def _take_id(data: dict[str, Any]) -> Id | None:
    identifier: Id | None = data.pop("id", None)
    if identifier is None or (type(identifier) in (str, int) and len(str(identifier)) <= 100):
        return identifier
    raise CommandError("id: should be a whole number, or text of at most 100 characters")


async def _with_bytes(data: dict[str, Any]) -> dict[str, Any]:
    """Decoded a slice at a time: a thread would not help, since decoding holds Python's lock."""
    if not isinstance(data.get("data"), str):
        return data
    encoded, slices = data["data"].replace("\n", "").replace("\r", ""), []
    for start in range(0, len(encoded), _SLICE):
        try:
            slices.append(binascii.a2b_base64(encoded[start : start + _SLICE], strict_mode=True))
        except ValueError:
            raise CommandError("data: should be the file's bytes in base64") from None
        await asyncio.sleep(0)
    return data | {"data": b"".join(slices)}
