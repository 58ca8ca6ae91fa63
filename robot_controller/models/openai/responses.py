"""The Responses API, on which OpenAI's models can both reason and call tools."""

import json
from typing import Any

from robot_controller.content import Part
from robot_controller.models.base import Request, ToolCall, ToolRound, Usage
from robot_controller.models.openai.answer import Answer, Originals, UnknownShape
from robot_controller.models.openai.chat import BREAKPOINT
from robot_controller.models.openai.errors import HttpError

PATH = "responses"


def prompt(request: Request, originals: Originals) -> dict[str, Any]:
    items: list[dict[str, Any]] = []
    for message in request.messages:
        if message.role != "assistant":
            parts = [
                _part(part) | (BREAKPOINT if place in message.breakpoints else {})
                for place, part in enumerate(message.parts)
            ]
            items.append({"role": message.role, "content": parts})
            continue
        if message.breakpoints:  # only input can carry one
            parts[-1] |= BREAKPOINT
        items.append(_said("\n".join(map(str, message.parts)), "final_answer"))
    for past in request.rounds:
        items += originals.get((PATH, past.calls)) or _calls(past)
        items += [
            {"type": "function_call_output", "call_id": call.id, "output": result}
            for call, result in zip(past.calls, past.results, strict=True)
        ]
    # Strict schemas may have no optional arguments.
    tools = [{"type": "function", "strict": False, **vars(tool)} for tool in request.tools]
    return {"input": items, "tools": tools}


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": part.data_url, "detail": "auto"}


def _said(text: str, phase: str) -> dict[str, Any]:
    return {"role": "assistant", "content": text, "phase": phase}


def _calls(past: ToolRound) -> list[dict[str, Any]]:
    """A round that another model made."""
    calls = [
        {"type": "function_call", "call_id": each.id, "name": each.name}
        | {"arguments": each.arguments}
        for each in past.calls
    ]
    return [_said(past.text, "commentary"), *calls] if past.text else calls


class ResponsesAnswer(Answer):
    """It reads the events of a streamed response."""

    def add(self, event: object) -> str:
        match event:
            case {"type": "response.output_text.delta", "delta": str(text)}:
                self.text += text
                return text
            case {"type": "response.output_item.added", "item": {"type": "message"}} if self.text:
                self.text += "\n"
                return "\n"
            case {"type": "response.output_item.done", "item": dict(item)}:
                self.items.append(item)
            case {"type": "response.refusal.delta" | "response.refusal.done"}:
                self.refused = True
            case {"type": "response.completed" | "response.incomplete", "response": dict(whole)}:
                self._end(whole)
            case {"type": "error"}:
                raise HttpError(None, json.dumps(event))
            case {"type": "response.failed", "response": {"error": error}}:
                raise HttpError(None, json.dumps(error))
            case {"type": str()}:
                pass  # the other events repeat these, or tell of progress
            case _:
                raise UnknownShape
        return ""

    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(item["call_id"], item["name"], item["arguments"] or "{}")
            for item in self.items
            if item.get("type") == "function_call"
        )

    def _end(self, response: dict[str, Any]) -> None:
        reason = (response.get("incomplete_details") or {}).get("reason")
        self.finish = reason if reason == "content_filter" else "length" if reason else "stop"
        if usage := response.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens", 0)
            self.usage = Usage(usage["input_tokens"], cached, usage["output_tokens"])
