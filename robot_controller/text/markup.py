"""Strips from a model's stream what is not meant to be spoken.

It decides one character at a time, so the way the stream is cut cannot change the result.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import regex

from robot_controller.text.formulas import COMMANDS, in_words


@dataclass(frozen=True)
class Cue:
    """A bracketed word or a stage direction, which may name a gesture."""

    text: str


@dataclass(frozen=True)
class Wrapped:
    """Speech that a model put inside JSON."""

    text: str


class EndOfTurn:
    """A chat template's own mark, after which a model only invents."""


Item = str | Cue | Wrapped | EndOfTurn

_CALL = r"(?:[a-z]{1,12}:)?(?:tool_calls?|tool_code|tool_use|function_calls?)"
_TOOL_CALL = rf"""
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
_OPENERS = "<[*(\n{`$\\^"
_END_OF_TEXT = "\0"
_END_OF_TURN = regex.compile(r"<\|(?:im_end|eot_id|user|endoftext)\|>|<end_of_\w+>|<turn\|>")
# Between dollar signs, a longer word or a sentence's end shows that they were prices.
_MATHS = r"""
    \\text[a-z]*\{[^{}$\n\0]{0,40}\} | \\(?!text)[a-zA-Z]{1,20}+ |
    \\[,;%!\ ] | (?<![a-zA-Z]{2})[a-zA-Z] | [.,]?\d | [-+*/=^_{}()\[\]<>\ ] | \{,\}
"""
_BRACES = r"\{(?:[^{}\n\0]|\{[^{}\n\0]{0,60}\}){0,60}\}"
# Every repeat is bounded, so an opening mark holds back only so much. `next` is just a look ahead.
_CONSTRUCT = regex.compile(
    rf"""
      (?P<call> {_TOOL_CALL} )
    | (?P<json> (?:\[\s{{0,20}})? \{{ \s{{0,20}} ["'}}] )
    | (?P<fence> ```[a-z_]{{0,12}}\n )
    | (?P<tag> <[/|]?[A-Za-z][^<>\n]{{0,200}}> )
    | \[ (?P<link>[^\[\]\n]{{0,200}}) \] \( [^()\s]{{0,500}} \)
    | \[ (?P<cue>[^\[\]\n]{{0,300}}) \] (?P<next>[^(])
    | \*{{2,3}} (?P<next>[^*])
    | \* (?P<starred>[^*\s][^*\n]{{0,120}}) \* (?P<next>[ ]{{0,3}}[^ ])
    | \( (?P<aside>[^()\n]{{1,40}}) \)
    | \n [ \t]{{0,8}} (?P<bullet> (?:[-*+•>]|\#{{1,6}}|\d{{1,2}}[.)]) [ ] )
    | \\\( (?P<formula>(?:[^\\\0]|\\[^)\0]){{1,400}}) \\\)
    | \\\[ (?P<formula>(?:[^\\\0]|\\[^\]\0]){{1,400}}) \\\]
    | \$\$ (?P<formula>(?:\n|{_MATHS}){{1,300}}) \$\$
    | \$ (?P<formula>(?![ ])(?:{_MATHS}){{1,120}}) (?<![ ]) \$ (?P<next>\D)
    | (?P<formula> \\(?:{COMMANDS}) (?:{_BRACES}){{0,2}} ) (?P<next>(?<=\}})[^{{]|[^{{a-zA-Z])
    | (?P<formula> \^(?:-?\d{{1,4}}|{_BRACES}) ) (?P<next>\D)
    | \\ (?P<escaped>[$%&\#])
    """,
    regex.VERBOSE,
)
_ACTION = regex.compile(
    r"(?i)(\w+ly )?(smil(es|ing)|nod(s|ding)|laugh(s|ing)|wav(es|ing)|wink(s|ing)|grin(s|ning)"
    r"|chuckles|giggles|sighs|shrugs|gasps|pauses?|tilts|leans|blinks|whispers|looks (at|around))\b"
)
_SILENT = regex.compile(
    r"(?V1)[[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\p{Cs}\p{Cc}`"
    r"\u200b\u200d\ufe0e\ufe0f\ufeff\ufffd\u20e3\U000e0020-\U000e007f]--[©®™\s]]"
)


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


class MarkupStripper:
    """Turns a stream into single characters of speech, and what stood between them."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._held = "\n"  # the first line may start with a bullet too
        self._skipping: Json | ToolCall | None = None
        self._last = "\n"
        self._started = False

    def feed(self, text: str) -> Iterator[Item]:
        for character in text:
            if self._skipping:
                if self._skipping.ends_with(character):
                    skipped, self._skipping = self._skipping, None
                    yield " "
                    if isinstance(skipped, Json) and (speech := skipped.speech()):
                        yield Wrapped(speech)
            elif self._held or character in _OPENERS:
                self._held += character
                yield from self._resolve()
            else:
                yield from self._emit(character)

    def finish(self) -> Iterator[Item]:
        yield from self.feed("\n" + _END_OF_TEXT)

    def _resolve(self) -> Iterator[Item]:
        found = _CONSTRUCT.fullmatch(self._held, partial=True)
        if found is not None and found.partial:
            if self._held == "\n":
                yield from self._emit("\n")  # a line's end need not wait for the next line
            return
        held, self._held = self._held, ""
        if (
            found
            and found["bullet"]
            and not self._started
            and regex.match(r"[02-9]|1\d", found["bullet"])
        ):
            found = None  # "3. That is how many."
        if found is None:
            stray_star = held[0] == "*" and not self._last.isdigit()
            yield from self._emit("" if stray_star or held[0] == "\\" else held[0])
            yield from self.feed(held[1:])
        elif found["call"]:
            self._skipping = ToolCall(held)
        elif found["json"]:
            self._skipping = Json()
            yield from self.feed(held)
        elif found["formula"]:
            before = " " if self._last.isalnum() else ""
            after = " " if (found["next"] or "").isalnum() else ""
            for character in before + in_words(found["formula"], self._language) + after:
                yield from self._emit(character)
        elif found["escaped"]:
            yield from self._emit(found["escaped"])
        elif found["tag"]:
            if _END_OF_TURN.match(held):
                yield EndOfTurn()
            elif regex.match(r"</?(br|p|li|break)\b", held):
                yield " "
        elif found["link"]:
            yield from self.feed(found["link"])
        elif found["cue"] is not None:
            yield Cue(found["cue"])
        elif (inner := found["starred"]) is not None:
            if self._is_direction(inner, found["next"][-1]):
                yield Cue(inner)
            else:
                yield from self.feed(inner)
        elif (inner := found["aside"]) is not None:
            if _ACTION.match(inner):
                yield Cue(inner)
            else:
                yield from self._emit("(")
                yield from self.feed(held[1:])
        if found is not None and found["next"]:
            yield from self.feed(found["next"])

    def _is_direction(self, starred: str, following: str) -> bool:
        """Tells `*nods* Yes` from `the *best* room` and `*Dune* is long`."""
        between_sentences = self._last in "\n.!?。！？"
        ends_there = following.isupper() or following in "\n*["
        if _ACTION.match(starred):
            return between_sentences or ends_there or self._last == ","
        exclaimed = not starred[-1].isalnum() or (starred[0].isupper() and following == "\n")
        return between_sentences and ends_there and not exclaimed

    def _emit(self, character: str) -> Iterator[str]:
        if character and not _SILENT.match(character):
            if character == "|" or (character == "_" and not self._last.isalnum()):
                character = " "
            if character == "\n" or not character.isspace():
                self._last = character
                self._started |= character != "\n"
            yield character
