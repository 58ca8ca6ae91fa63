"""The events in which the mock server streams an answer, on each of OpenAI's two APIs."""

import itertools
import math


def as_chat_messages(body):
    """The prompt of a request to either API, in the form of Chat Completions."""
    if "messages" in body:
        return body["messages"]
    messages = []
    for item in body["input"]:
        if item.get("type") == "function_call_output":
            messages.append({"role": "tool", "content": item["output"]})
        elif "role" in item:
            content = item["content"]
            content = content if isinstance(content, str) else list(map(_as_chat_part, content))
            messages.append({"role": item["role"], "content": content})
    return messages


def _as_chat_part(part):
    if part["type"] == "input_image":
        return part | {"type": "image_url", "image_url": {"url": part["image_url"]}}
    return part | {"type": "text"}


class ChatEvents:
    last_line = b"data: [DONE]\n\n"

    def __init__(self, call):
        self._call, self._has_calls = call, False

    def opening(self):
        return [self._delta(role="assistant", content="")]

    def text(self, word):
        return [self._delta(content=word)]

    def calls(self, calls):
        self._has_calls = True
        for index, (name, arguments) in enumerate(calls):
            opening = {"id": f"call_{self._call.number}_{index}", "type": "function"}
            opening["function"] = {"name": name, "arguments": ""}
            halves = ({"function": {"arguments": half}} for half in (arguments[:3], arguments[3:]))
            for fragment in (opening, *halves):
                yield self._delta(tool_calls=[{"index": index} | fragment])

    def refusal(self, text):
        return [self._delta(refusal=text)]

    def error(self, message):
        return [self._chunk(error={"message": message, "type": "server_error"})]

    def ending(self, finish):
        yield self._delta("tool_calls" if self._has_calls and finish == "stop" else finish)
        if self._call.body.get("stream_options", {}).get("include_usage"):
            prompt, used = self._call.prompt_tokens, math.ceil(len(self._call.sent) / 4)
            usage = {"prompt_tokens": prompt, "completion_tokens": used}
            usage["prompt_tokens_details"] = {"cached_tokens": self._call.cached_tokens}
            yield self._chunk(choices=[], usage=usage | {"total_tokens": prompt + used})

    def _delta(self, finish=None, **delta):
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    def _chunk(self, **fields):
        about = {"id": "chat", "object": "chat.completion.chunk", "created": 0}
        return about | {"model": self._call.body["model"]} | fields


class ResponsesEvents:
    last_line = b""

    def __init__(self, call):
        self._call, self._numbers, self._output = call, itertools.count(), []
        self._message = {"id": f"msg_{call.number}", "type": "message", "role": "assistant"}
        self._is_speaking = False

    def opening(self):
        yield self._event("created", response=self._response("in_progress"))
        reasoning = {"id": f"rs_{self._call.number}", "type": "reasoning", "summary": []}
        yield self._done(reasoning | {"encrypted_content": "sealed"})

    def text(self, word):
        if not self._is_speaking:
            self._is_speaking = True
            item = self._message | {"content": [], "status": "in_progress"}
            yield self._event("output_item.added", item=item, output_index=len(self._output))
        yield self._event("output_text.delta", delta=word, logprobs=[], **self._place())

    def calls(self, calls):
        yield from self._end_of_message()
        for index, (name, arguments) in enumerate(calls):
            number = f"{self._call.number}_{index}"
            ids = {"id": f"fc_{number}", "call_id": f"call_{number}"}
            yield self._done(ids | {"type": "function_call", "name": name, "arguments": arguments})

    def refusal(self, text):
        return [self._event("refusal.delta", delta=text, **self._place())]

    def error(self, message):
        error = {"code": "server_error", "message": message}
        return [self._event("failed", response=self._response("failed", error=error))]

    def ending(self, finish):
        yield from self._end_of_message()
        prompt, used = self._call.prompt_tokens, math.ceil(len(self._call.sent) / 4)
        usage = {
            "input_tokens": prompt,
            "input_tokens_details": {
                "cached_tokens": self._call.cached_tokens,
                "cache_write_tokens": 0,
            },
            "output_tokens": used,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": prompt + used,
        }
        reason = {"stop": None, "length": "max_output_tokens"}.get(finish, finish)
        status, details = ("incomplete", {"reason": reason}) if reason else ("completed", None)
        whole = self._response(status, usage=usage, incomplete_details=details)
        yield self._event(status, response=whole)

    def _end_of_message(self):
        if self._is_speaking:
            self._is_speaking = False
            content = [{"type": "output_text", "text": self._call.sent, "annotations": []}]
            yield self._done(self._message | {"content": content, "status": "completed"})

    def _place(self):
        place = {"item_id": self._message["id"], "content_index": 0}
        return place | {"output_index": len(self._output)}

    def _done(self, item):
        self._output.append(item)
        return self._event("output_item.done", item=item, output_index=len(self._output) - 1)

    def _response(self, status, **fields):
        about = {"id": "resp", "object": "response", "created_at": 0, "status": status}
        tools = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
        output = {"model": self._call.body["model"], "output": list(self._output)}
        return about | tools | output | fields

    def _event(self, kind, **fields):
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}
