"""One connection to a Realtime server, and the conversation that the server holds for it."""

import asyncio
import base64
import itertools
import json
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from websockets.asyncio.client import ClientConnection

from robot_controller.concurrency import Channel, race, wait_at_most
from robot_controller.config.model import ModelSettings
from robot_controller.models.base import ModelError
from robot_controller.models.openai.errors import unreachable
from robot_controller.speech.dialling import explain
from robot_controller.speech.items import SAMPLE_RATE, Item, Json, Recording

_BACKLOG = 50_000
_TIDYING = "tidy"
"""Starts the ids of our deletions and cancellations, whose errors mean only that they were late."""
_END_SILENCE_MS = 2000
"""Longer than any pause within a recording, so that a server's own detector finds one turn."""
_SILENCE = bytes(2 * SAMPLE_RATE * (_END_SILENCE_MS + 500) // 1000)
_DETECTION_WAIT = 2.0
_TRANSCRIPT_WAIT = 0.2


@dataclass
class _Response:
    events: Channel[Json] = field(default_factory=lambda: Channel(_BACKLOG))
    id: str | None = None
    is_wanted: bool = True
    created: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class _Detection:
    """What a server's own detector has made of a recording so far."""

    item: Item
    started: asyncio.Event = field(default_factory=asyncio.Event)
    committed: asyncio.Event = field(default_factory=asyncio.Event)
    transcribed: asyncio.Event = field(default_factory=asyncio.Event)
    has_words: bool = True


class Session:
    """The server neither decides when to answer nor keeps its answers: it holds what it is told to.

    So a draft leaves no trace, and of an answer only the words that were spoken come back to it.
    """

    def __init__(self, connection: ClientConnection, settings: ModelSettings) -> None:
        self._connection, self._settings = connection, settings
        self._outbox: Channel[Json] = Channel(_BACKLOG)
        self._numbers = itertools.count()
        self._held: dict[str, Item] = {}
        self._responses: dict[str, _Response] = {}
        self._detection: _Detection | None = None
        self.ready, self.over = asyncio.Event(), asyncio.Event()
        self.error: ModelError | None = None
        self.is_used = False

    async def run(self) -> None:
        """Serve until it is `over`."""
        pcm = {"format": {"type": "audio/pcm", "rate": SAMPLE_RATE}}
        detector = {
            "type": "server_vad",
            "silence_duration_ms": _END_SILENCE_MS,
            "create_response": False,
            "interrupt_response": False,
        }
        voice = self._settings.voice or ("marin" if self._settings.is_like_openai else None)
        audio = {
            "input": pcm | {"turn_detection": None if self._settings.is_like_openai else detector},
            "output": pcm | ({"voice": voice} if voice else {}),
        }
        self._send("session.update", session={"type": "realtime", "audio": audio})
        try:
            await race(self._read(), self._write(), self.over.wait())
        except Exception as failure:  # a lost connection, or messages that make no sense
            self.close(unreachable(self._settings, failure))

    def close(self, error: ModelError | None = None) -> None:
        """Nothing more is sent. Without an `error`, its readers are left to be cancelled."""
        if self.over.is_set():
            return
        self.over.set()
        self._outbox.drain()
        self.error = error
        if error:
            for response in self._responses.values():
                response.events.close()
                response.created.set()
            if detection := self._detection:
                for event in (detection.started, detection.committed, detection.transcribed):
                    event.set()

    def hold(self, items: Sequence[Item]) -> None:
        """Make these the conversation. Not every server can insert, so items are only appended."""
        held, kept = iter(self._held.items()), {}
        for item in items:
            if (id := next((id for id, each in held if each == item), None)) is None:
                break
            kept[id] = item
        for id in reversed(self._held):
            if id not in kept:
                self._send("conversation.item.delete", _TIDYING, item_id=id)
        self._held = dict(kept)
        for item in items[len(kept) :]:
            self._held[id := f"item_{next(self._numbers)}"] = item
            self._send("conversation.item.create", item=item.as_json() | {"id": id})
            self.is_used = True

    async def detect(self, recording: Recording) -> bool:
        """Append sound through the server's own detector. False if that finds no words in it."""
        self._detection = detection = _Detection(Item("user", recording))
        self.is_used = True
        audio = base64.b64encode(recording.pcm + _SILENCE).decode()
        self._send("input_audio_buffer.append", audio=audio)
        try:
            if not await wait_at_most(detection.started, _DETECTION_WAIT):
                return False
            await detection.committed.wait()
            await wait_at_most(detection.transcribed, _TRANSCRIPT_WAIT)
        except asyncio.CancelledError:
            self.close()  # nothing else takes back sound that is on its way through the server
            raise
        finally:
            self._detection = None
        return detection.has_words

    async def respond(self, parameters: Json) -> AsyncGenerator[Json, None]:
        """The events of one response, up to `response.done`. Closing it cancels the response."""
        for earlier in [each for each in self._responses.values() if not each.is_wanted]:
            # It cannot be cancelled before it has an id, and some servers take one at a time.
            await self._until_created(earlier)
        self._raise_any_error()
        self._responses[key := str(next(self._numbers))] = response = _Response()
        self.is_used = True
        own = {"conversation": "none", "metadata": {"request": key}}
        self._send("response.create", response=parameters | own)
        try:
            await self._until_created(response)
            async for event in response.events:
                yield event
                if event["type"] == "response.done":
                    return
            self._raise_any_error()
        finally:
            response.is_wanted = False
            self._cancel_unwanted()

    async def _until_created(self, response: _Response) -> None:
        if not await wait_at_most(response.created, self._settings.stall_seconds):
            self.close(unreachable(self._settings, TimeoutError()))

    def _raise_any_error(self) -> None:
        if self.error:
            raise self.error

    def _cancel_unwanted(self) -> None:
        for key, response in list(self._responses.items()):
            if response.id and not response.is_wanted:
                del self._responses[key]
                self._send("response.cancel", _TIDYING, response_id=response.id)

    def _send(self, kind: str, purpose: str = "event", **fields: object) -> None:
        if not self.over.is_set():
            id = f"{purpose}_{next(self._numbers)}"
            self._outbox.put({"type": kind, "event_id": id, **fields})

    async def _write(self) -> None:
        async for event in self._outbox:
            # Half of a surrogate pair, which servers refuse, becomes a question mark.
            text = json.dumps(event, ensure_ascii=False).encode(errors="replace")
            await self._connection.send(text, text=True)
            await asyncio.sleep(0)  # a socket with room to spare never makes its writer wait

    async def _read(self) -> NoReturn:
        while True:
            self._receive(json.loads(await self._connection.recv(decode=False)))

    def _receive(self, event: Json) -> None:
        match kind := event["type"]:
            case "session.updated":
                self.ready.set()
            case "error" if not str(event["error"].get("event_id")).startswith(_TIDYING):
                is_setting = event["error"].get("event_id") and not self.ready.is_set()
                self.close(explain(self._settings, event["error"], 400 if is_setting else None))
            case "response.created" | "response.done":
                key = (event["response"].get("metadata") or {}).get("request", "")
                if response := self._responses.get(key):
                    response.id = event["response"]["id"]
                    response.created.set()
                    if kind == "response.done":
                        self._responses.pop(key).events.put(event)
                    self._cancel_unwanted()
            case _ if "input_audio" in kind:
                self._follow_detector(event)
            case _ if id := event.get("response_id"):
                for response in self._responses.values():
                    if response.id == id:
                        response.events.put(event)

    def _follow_detector(self, event: Json) -> None:
        detection, step = self._detection, event["type"].rpartition(".")[2]
        if detection is None:
            if step == "committed":  # too late, so its words went as text
                self._send("conversation.item.delete", _TIDYING, item_id=event["item_id"])
        elif step == "speech_started":
            detection.started.set()
        elif step == "committed":
            self._held[event["item_id"]] = detection.item
            detection.committed.set()
        elif step in ("completed", "failed"):
            detection.has_words = bool(event.get("transcript", "").strip())
            detection.transcribed.set()
