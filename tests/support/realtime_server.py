"""A paced Realtime server before a scripted model. Both sides' messages must fit OpenAI's types.

Its sound is the letters of each word, padded with silence, so tests can read what was heard.
"""

import asyncio
import base64
import contextlib
import itertools
import json
import re

from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import BaseModel, TypeAdapter
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from robot_controller.concurrency import now
from robot_controller.content import Message, Picture
from robot_controller.models.base import Finished, ModelError, Request, ToolRound, ToolSpec
from tests.support.rehearsal import ROBOT_WORD, ScriptedModel

RATE = 24000
_FROM_CLIENT, _FROM_SERVER = TypeAdapter(RealtimeClientEvent), TypeAdapter(RealtimeServerEvent)


def sound_of(word, seconds=ROBOT_WORD):
    return f" {word}".encode().ljust(2 * round(RATE * seconds), b"\0")


def words_in(pcm):
    words = (each.decode(errors="replace") for each in re.findall(rb"[^\0 ]+", pcm))
    return " ".join(word for word, _ in itertools.groupby(words))


def _has_no_unknown_fields(value):
    if isinstance(value, BaseModel):
        return not value.model_extra and _has_no_unknown_fields(list(vars(value).values()))
    return not isinstance(value, list) or all(map(_has_no_unknown_fields, value))


def _checked(event, types):
    assert _has_no_unknown_fields(types.validate_python(event)), event
    return event


def _part(content):
    match content["type"]:
        case "input_image":
            jpeg = base64.b64decode(content["image_url"].partition(",")[2])
            return Picture.of(jpeg, 512, 384)
        case "input_audio":
            return f"<sound: {words_in(base64.b64decode(content['audio']))}>"
    return content["text"]


class RealtimeServer:
    """With `detects`, it takes sound only through its own detector, as Hugging Face's does."""

    def __init__(self, model=None, *, detects=False):
        self.model, self.detects = model or ScriptedModel(), detects
        self.sessions, self.failures = [], []
        self.first_sounds = []
        """When each response's first sound was sent."""
        self.refusal = None
        """An HTTP status for new connections."""
        self.knocks = 0
        self.is_mute = False

    async def __aenter__(self):
        self._server = await serve(
            self._serve, "127.0.0.1", 0, process_request=self._admit, max_size=None
        )
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/v1"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self._server.wait_closed()
        assert not self.failures

    @property
    def settings(self):
        provider = "generic" if self.detects else "openai"
        return {"provider": provider, "base_url": self.url, "speech": True}

    @property
    def held(self):
        """The parts of the conversations of all open sessions."""
        items = [i for each in self.sessions if each.is_open for i in each.items.values()]
        return [_part(item["content"][0]) for item in items if item["type"] == "message"]

    def _admit(self, connection, _):
        self.knocks += 1
        return connection.respond(self.refusal, "No.") if self.refusal else None

    async def _serve(self, connection):
        self.sessions.append(session := _Session(self, connection))
        try:
            await session.run()
        except* ConnectionClosed:
            pass
        except* Exception as failure:
            self.failures.append(failure)
        session.is_open = False


class _Session:
    def __init__(self, server, connection):
        self.server, self.connection = server, connection
        self.items, self.received = {}, []
        self.is_open, self.visit = True, None
        self._responses, self._numbers = {}, itertools.count()

    async def run(self):
        await self.send("session.created", session={"type": "realtime"})
        async with asyncio.TaskGroup() as self._group:
            while True:
                event = _checked(json.loads(await self.connection.recv()), _FROM_CLIENT)
                self.received.append(event)
                await self._take(event)

    async def send(self, kind, **fields):
        event = {"type": kind, "event_id": f"event_{next(self._numbers)}", **fields}
        await self.connection.send(json.dumps(_checked(event, _FROM_SERVER)))

    async def error(self, code, event_id=None):
        error = {"type": "invalid_request_error", "code": code, "message": "No."}
        await self.send("error", error=error | {"event_id": event_id})

    async def _take(self, event):
        if event["type"] != "session.update" and (status := self.server.model.status()):
            self.visit = self.visit or status.visit
        match event["type"]:
            case "session.update":
                await self.send("session.updated", session=event["session"])
            case "conversation.item.create":
                item = event["item"]
                assert item["id"] not in self.items
                assert not (self.server.detects and "input_audio" in str(item.get("content")))
                self.items[item["id"]] = item
            case "conversation.item.delete":
                del self.items[event["item_id"]]
                await self.send("conversation.item.deleted", item_id=event["item_id"])
            case "input_audio_buffer.append":
                self._group.create_task(self._detect(event["audio"]))
            case "response.create":
                assert event["response"]["conversation"] == "none"
                id = f"resp_{next(self._numbers)}"
                response = {"id": id, "metadata": event["response"]["metadata"]}
                await self.send("response.created", response=response)
                work = self._respond(self._request(event["response"]), response)
                self._responses[id] = response, self._group.create_task(work)
            case "response.cancel":
                response, task = self._responses.pop(event["response_id"])
                if task.cancel():
                    await self.send("response.done", response=response | {"status": "cancelled"})
                else:
                    await self.error("response_cancel_not_active", event["event_id"])

    async def _detect(self, audio):
        if not (words := words_in(base64.b64decode(audio))):
            return
        id = f"heard_{next(self._numbers)}"
        await self.send("input_audio_buffer.speech_started", item_id=id, audio_start_ms=0)
        await asyncio.sleep(0.3)
        content = [{"type": "input_audio", "audio": audio}]
        self.items[id] = {"type": "message", "role": "user", "content": content}
        await self.send("input_audio_buffer.committed", item_id=id)
        await self.send(
            "conversation.item.input_audio_transcription.completed",
            item_id=id,
            content_index=0,
            transcript=words,
            usage={"type": "duration", "seconds": 1},
        )

    def _request(self, asked):
        items = asked.get("input", list(self.items.values()))
        said = [item for item in items if item["type"] == "message"]
        messages = [
            Message(role, tuple(_part(item["content"][0]) for item in group))
            for role, group in itertools.groupby(said, lambda item: item["role"])
        ]
        calls = [item["call_id"] for item in items if item["type"] == "function_call"]
        outputs = [item for item in items if item["type"] == "function_call_output"]
        assert calls == [item["call_id"] for item in outputs]
        return Request(
            (Message("system", (asked["instructions"],)), *messages),
            "reply" if asked["output_modalities"] == ["audio"] else "summary",
            visit=self.visit,
            tools=tuple(ToolSpec(t["name"], t["description"], {}) for t in asked["tools"]),
            rounds=tuple(ToolRound("", (), (item["output"],)) for item in outputs),
        )

    async def _respond(self, request, response):
        place = {"response_id": response["id"], "item_id": "answer"}
        place |= {"output_index": 0, "content_index": 0}
        has_sounded = False
        try:
            async with contextlib.aclosing(self.server.model.stream(request)) as pieces:
                while not isinstance(piece := await anext(pieces), Finished):
                    if request.purpose == "summary":
                        await self.send("response.output_text.delta", delta=piece, **place)
                        continue
                    await self.send("response.output_audio_transcript.delta", delta=piece, **place)
                    if not self.server.is_mute:
                        sound = base64.b64encode(sound_of(piece.strip())).decode()
                        self.server.first_sounds += [] if has_sounded else [now()]
                        has_sounded = True
                        await self.send("response.output_audio.delta", delta=sound, **place)
        except ModelError as error:
            refused = {"type": "incomplete", "reason": "content_filter"}
            failed = {"type": "failed", "error": {"type": "server_error"}}
            details = refused if error.fault == "refused" else failed
            ending = {"status": details["type"], "status_details": details}
        else:
            calls = [
                {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
                for c in piece.calls
            ]
            usage = piece.usage
            tokens = {"input_tokens": usage.prompt_tokens, "output_tokens": usage.completion_tokens}
            ending = {"status": "completed", "output": calls, "usage": tokens}
        await self.send("response.done", response=response | ending)
