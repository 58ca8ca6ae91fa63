"""Finds the end of JSON, or of a tool call, that a model has written among its words."""

import json

import regex

_CALL = r"(?:[a-z]{1,12}:)?(?:tool_calls?|tool_code|tool_use|function_calls?)"
TOOL_CALL = rf"""
      <{_CALL}> | <\|tool_call(?:_start\||s_section_begin\|)?> | <function=[\w.-]{{1,64}}>
    | <\|python_tag\|> | ```tool_(?:code|call) | \[TOOL_CALLS\]
"""
"""A verbose pattern for the marks that open a call."""

_END_OF_CALL = regex.compile(
    rf"(?r)</{_CALL}>|<tool_call\|>|<\|(?:tool_call_end|tool_calls_section_end|eom_id)\|>|```"
)
_END_OF_FUNCTION = regex.compile(r"(?r)</function>")
_LONGEST_MARK = 40
_SPEECH_KEYS = ("speech", "say", "text", "reply", "response", "answer", "message", "content")


class Json:
    """A JSON value, from its first bracket to the one that closes it."""

    def __init__(self) -> None:
        self._characters: list[str] = []
        self._depth = 0
        self._quote = ""
        self._escaped = False

    def ends_with(self, character: str) -> bool:
        self._characters.append(character)
        if self._quote:
            if character == self._quote and not self._escaped:
                self._quote = ""
            self._escaped = character == "\\" and not self._escaped
        elif character in "\"'":
            self._quote = character
        elif character in "{[]}":
            self._depth += 1 if character in "{[" else -1
            return self._depth == 0
        return False

    def speech(self) -> str:
        """The words in an answer such as `{"reply": "Hello."}`."""
        try:
            value = json.loads("".join(self._characters), strict=False)
        except (ValueError, RecursionError):
            return ""
        texts = map(value.get, _SPEECH_KEYS) if isinstance(value, dict) else ()
        return next((text for text in texts if isinstance(text, str)), "")


class ToolCall:
    """A call, from just after its opening mark."""

    def __init__(self, opening: str) -> None:
        # Mistral has no closing mark: its call ends with its arguments.
        self._arguments = Json() if opening == "[TOOL_CALLS]" else None
        self._end = _END_OF_FUNCTION if opening.startswith("<function=") else _END_OF_CALL
        self._tail = ""

    def ends_with(self, character: str) -> bool:
        self._tail = self._tail[-_LONGEST_MARK:] + character
        if self._arguments:
            return self._arguments.ends_with(character) and not self._tail.endswith("[ARGS]")
        return self._end.match(self._tail) is not None
