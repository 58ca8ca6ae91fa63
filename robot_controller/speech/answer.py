"""What a response is asked with, and what its events come to."""

import base64
import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator

from robot_controller.config.model import ModelSettings
from robot_controller.models.base import (
    Finished,
    ModelError,
    Request,
    ToolCall,
    ToolSpec,
    Usage,
    Voiced,
)
from robot_controller.speech.dialling import explain
from robot_controller.speech.items import Json, SpeechRequest, instructions_of
from robot_controller.text.actions import Wish

_TOKENS_WITH_SOUND = 7
"""For each token of text: 20 tokens of sound a second, at about three and a third of text."""
_MOST_TOKENS = 4096

_ACT = ToolSpec(
    "robot_action",
    "Does one of the actions that your instructions and notes write in brackets.",
    {
        "type": "object",
        "properties": {"action": {"type": "string", "description": "All that is in the brackets."}},
        "required": ["action"],
    },
)
_ALOUD = (
    "You hear the visitor's last words, and answer in your own voice. Never say anything that is "
    f"in brackets. To use such an action, say what you have to say, and then call {_ACT.name}."
)


def parameters_for(request: Request, settings: ModelSettings) -> Json:
    aloud = isinstance(request, SpeechRequest)
    acts = aloud and not settings.is_tiny
    tokens = (request.max_tokens or settings.max_tokens) * (_TOKENS_WITH_SOUND if aloud else 1)
    effort = settings.reasoning_effort
    return {
        "instructions": instructions_of(request) + f"\n{_ALOUD}" * acts,
        "output_modalities": ["audio" if aloud else "text"],
        "max_output_tokens": min(tokens, _MOST_TOKENS),
        "tools": [{"type": "function", **vars(tool)} for tool in (*request.tools, *[_ACT] * acts)],
        **({"reasoning": {"effort": effort}} if effort and effort != "none" else {}),
        **settings.extra_body,
    }


async def pieces_of(
    events: AsyncIterator[Json], settings: ModelSettings
) -> AsyncGenerator[str | Finished, None]:
    """Words wait for the first sound. If none comes, they are plain text for the robot's voice."""
    waiting, is_voiced = "", False
    async for event in events:
        match event["type"]:
            case "response.output_audio.delta":
                yield Voiced(waiting, base64.b64decode(event["delta"]))
                waiting, is_voiced = "", True
            case "response.output_audio_transcript.delta" if is_voiced:
                yield Voiced(event["delta"])
            case "response.output_audio_transcript.delta":
                waiting += event["delta"]
            case "response.output_audio_transcript.done" if is_voiced:
                yield Voiced(" ")
            case "response.output_text.delta":
                yield event["delta"]
            case "response.done":
                finished, wishes = _finished(event["response"], settings)
                if text := waiting + wishes:
                    yield text
                yield finished


def _finished(response: Json, settings: ModelSettings) -> tuple[Finished, str]:
    """With the actions that it called for, written as a text model would."""
    details, usage = response.get("status_details") or {}, response.get("usage") or {}
    if details.get("reason") == "content_filter":
        raise ModelError("refused", f"The content filter of {settings.label} stopped the answer.")
    if response["status"] not in ("completed", "incomplete"):
        raise explain(settings, details.get("error"))
    calls = [
        ToolCall(item["call_id"], item["name"], item["arguments"])
        for item in response.get("output") or ()
        if item["type"] == "function_call" and item.get("status") != "incomplete"
    ]
    finished = Finished(
        settings.name,
        Usage(
            usage.get("input_tokens") or 0,
            (usage.get("input_token_details") or {}).get("cached_tokens") or 0,
            usage.get("output_tokens") or 0,
        ),
        truncated=response["status"] == "incomplete",
        calls=tuple(call for call in calls if call.name != _ACT.name),
    )
    return finished, "".join(_bracketed(call) for call in calls if call.name == _ACT.name)


def _bracketed(call: ToolCall) -> str:
    with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
        action = str(json.loads(call.arguments)["action"]).replace("[", "").replace("]", "")
        if wish := Wish.read(action):
            return f" [{f'{wish.action.title()} {wish.argument}'.strip()}]"
    return ""
