"""The Chat Completions API, which every compatible server has."""

import json
import secrets
from typing import Any

from robot_controller.content import Message, Part, pictures_in
from robot_controller.models.base import Request, ToolCall, ToolRound, Usage
from robot_controller.models.openai.answer import Answer, Originals, UnknownShape
from robot_controller.models.openai.errors import HttpError

PATH = "chat/completions"
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def prompt(request: Request, originals: Originals, *, in_parts: bool) -> dict[str, Any]:
    """Without `in_parts`, text goes as a string, which is all that some servers take."""
    messages = [_message(message, in_parts) for message in request.messages]
    for past in request.rounds:
        messages += _round(past, originals)
    tools = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    return {"messages": messages} | ({"tools": tools} if tools else {})


def _message(message: Message, in_parts: bool) -> dict[str, Any]:
    several = in_parts and len(message.parts) > 1
    if not (several or message.breakpoints or pictures_in(message.parts)):
        return {"role": message.role, "content": "\n".join(map(str, message.parts))}
    parts = [
        _part(part) | (BREAKPOINT if place in message.breakpoints else {})
        for place, part in enumerate(message.parts)
    ]
    return {"role": message.role, "content": parts}


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.data_url}}


def _round(past: ToolRound, originals: Originals) -> list[dict[str, Any]]:
    extras = originals.get((PATH, past.calls)) or [{}] * len(past.calls)
    calls = [
        {"id": call.id, "type": "function", "function": _function(call), **extra}
        for call, extra in zip(past.calls, extras, strict=True)
    ]
    results = [
        {"role": "tool", "tool_call_id": call.id, "content": result}
        for call, result in zip(past.calls, past.results, strict=True)
    ]
    return [{"role": "assistant", "content": past.text or None, "tool_calls": calls}, *results]


def _function(call: ToolCall) -> dict[str, str]:
    """Local servers parse past arguments, and refuse the whole request if they cannot."""
    try:
        is_object = isinstance(json.loads(call.arguments), dict)
    except (ValueError, RecursionError):
        is_object = False
    return {"name": call.name, "arguments": call.arguments if is_object else "{}"}


class ChatAnswer(Answer):
    """It reads chunks, or one whole completion from a server that does not stream."""

    def __init__(self) -> None:
        super().__init__()
        self._calls: list[dict[str, Any]] = []

    def add(self, event: object) -> str:
        match event:
            case {"usage": {"prompt_tokens": int(prompt), "completion_tokens": int(own)} as usage}:
                self.usage = Usage(prompt, _cached_tokens(usage), own)
        match event:
            case {"error": error} if error:
                raise HttpError(None, json.dumps(error))
            case {"choices": [dict(choice), *_]}:
                return self._add_choice(choice)
            case {"choices": _} | {"usage": _} | {"type": "ping"}:
                return ""
        raise UnknownShape

    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(call["id"], call["name"], call["arguments"] or "{}") for call in self._calls
        )

    def _add_choice(self, choice: dict[str, Any]) -> str:
        self.finish = choice.get("finish_reason") or self.finish
        delta = choice.get("delta") or choice.get("message") or {"content": choice.get("text")}
        if not isinstance(delta, dict):
            raise UnknownShape
        self.refused |= bool(delta.get("refusal"))
        self.reasoned |= bool(delta.get("reasoning") or delta.get("reasoning_content"))
        for fragment in delta.get("tool_calls") or ():
            self._add_to_call(fragment)
        self.text += (text := self._text_of(delta.get("content")))
        return text

    def _text_of(self, content: object) -> str:
        match content:
            case None:
                return ""
            case str(text) | {"type": "text" | "output_text", "text": str(text)}:
                return text
            case list(parts):
                return "".join(map(self._text_of, parts))
            case {"type": "thinking" | "reasoning"}:
                self.reasoned = True
            case {"type": "refusal"}:
                self.refused = True
            case _:
                raise UnknownShape
        return ""

    def _add_to_call(self, fragment: object) -> None:
        """Some servers give every call the same index, or none, and some give no id."""
        if not isinstance(fragment, dict):
            raise UnknownShape
        function, index = fragment.get("function") or {}, fragment.get("index")
        name, arguments = function.get("name"), function.get("arguments") or ""
        call = next((each for each in reversed(self._calls) if each["index"] == index), None)
        if call is None or (name and call["name"] and fragment.get("id") != call["id"]):
            call_id = fragment.get("id") or secrets.token_hex(5)[:9]  # the length Mistral demands
            self._calls.append(call := {"index": index, "id": call_id, "name": "", "arguments": ""})
            extra = fragment.get("extra_content")  # Gemini's thought signature
            self.items.append({"extra_content": extra} if extra else {})
        call["name"] = call["name"] or name or ""
        call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _cached_tokens(usage: object) -> int:
    match usage:
        case {"prompt_tokens_details": {"cached_tokens": int(cached)}}:
            return cached
    return 0
