"""A request as the items of a Realtime conversation."""

import base64
from dataclasses import dataclass, field
from typing import Any, Literal

from robot_controller.content import Picture
from robot_controller.models.base import Request, ToolCall

SAMPLE_RATE = 24000
"""The only one that the protocol has for PCM."""

Json = dict[str, Any]


@dataclass(frozen=True)
class Recording:
    """The sound of the visitor's last words, and the parts of the prompt that it stands for."""

    pcm: bytes = field(repr=False)
    parts: tuple[str, ...]
    label: str = ""
    """Who spoke, as those parts give it."""


@dataclass(frozen=True)
class SpeechRequest(Request):
    """It is to be answered aloud. A model that cannot do so treats it as any other request."""

    recording: Recording | None = None


@dataclass(frozen=True)
class Result:
    call: str
    text: str


@dataclass(frozen=True)
class Item:
    """One part of a prompt. Each is an item of its own, so that it can go without the others."""

    role: Literal["system", "user", "assistant"]
    content: str | Picture | Recording | ToolCall | Result

    def as_json(self) -> Json:
        match content := self.content:
            case ToolCall(id, name, text):
                return {"type": "function_call", "call_id": id, "name": name, "arguments": text}
            case Result(call, text):
                return {"type": "function_call_output", "call_id": call, "output": text}
            case Picture():
                part = {"type": "input_image", "image_url": content.data_url}
            case Recording(pcm):
                part = {"type": "input_audio", "audio": base64.b64encode(pcm).decode()}
            case str():
                kind = "output_text" if self.role == "assistant" else "input_text"
                part = {"type": kind, "text": content}
        return {"type": "message", "role": self.role, "content": [part]}


def instructions_of(request: Request) -> str:
    parts = (part for each in request.messages if each.role == "system" for part in each.parts)
    return "\n".join(part for part in parts if isinstance(part, str))


def items_of(request: Request, recording: Recording | None = None) -> list[Item]:
    """A `recording` takes the place of its words, at the end of the last message."""
    dialogue = (message for message in request.messages if message.role != "system")
    items = [Item(message.role, part) for message in dialogue for part in message.parts if part]
    if recording:
        items.reverse()
        for part in recording.parts:
            items.remove(Item("user", part))
        items.reverse()
        items += [Item("user", recording.label)] if recording.label else []
        items.append(Item("user", recording))
    for round in request.rounds:
        items += [Item("assistant", round.text)] if round.text else []
        items += [Item("assistant", call) for call in round.calls]
        results = zip(round.calls, round.results, strict=True)
        items += [Item("user", Result(call.id, text)) for call, text in results]
    return items
