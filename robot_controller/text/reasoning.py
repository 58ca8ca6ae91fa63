"""Strips the reasoning that a server has left in a model's text."""

from collections.abc import Iterator

import regex

_TAG = r"(?i:(?:[a-z]{1,12}:)?(?:think|thinking|thought|reasoning))"
_OPENING = rf"""
      <{_TAG}>                              # Qwen, DeepSeek, Gemini, and MiniMax's <mm:think>
    | \[THINK\]                             # Mistral
    | <\|channel>                           # Gemma 4
    | <\|channel\|>(?:analysis|commentary)  # gpt-oss
    | ◁think▷                               # Kimi
"""
_CLOSING = rf"""
    </{_TAG}> | \[/THINK\] | <channel\|> | <\|channel\|>final<\|message\|> | ◁/think▷
"""
_MARKER = regex.compile(rf"(?P<opening>{_OPENING}) | (?P<closing>{_CLOSING})", regex.VERBOSE)
# What is left of markers where a server drops special tokens: Gemini's label, and gpt-oss's.
_BARE_START = regex.compile(r"thought\r?\n|(?P<opening>analysis\p{Lu})")
_END = regex.compile(rf"(?r)(?:{_CLOSING} | assistantfinal)", regex.VERBOSE)
_LONGEST_MARKER = 30


class Retraction:
    """What came so far was reasoning: its opening marker was in the server's template."""


class ReasoningStripper:
    """Passes a stream on without its reasoning, in the same way however the stream is cut."""

    def __init__(self) -> None:
        self._held = ""
        self._reasoning = False
        self._started = False

    def feed(self, text: str) -> Iterator[str | Retraction]:
        for character in text:
            if self._reasoning:
                self._held = self._held[-_LONGEST_MARKER:] + character
                if _END.match(self._held):
                    self._held, self._reasoning = "", False
            elif self._held or character in "<[◁" or not (self._started or character.isspace()):
                self._held += character
                yield from self._resolve()
            else:
                yield character

    def finish(self) -> str:
        """What was held back in case it began a marker."""
        held, self._held = self._held, ""
        return "" if self._reasoning else held

    def _resolve(self) -> Iterator[str | Retraction]:
        found = _MARKER.fullmatch(self._held, partial=True)
        if not found and not self._started:
            found = _BARE_START.fullmatch(self._held, partial=True)
        if found and found.partial:
            return
        held, self._held = self._held, ""
        if not found:
            self._started = True
            yield held[0]
            yield from self.feed(held[1:])
        elif found.lastgroup == "opening":
            self._reasoning = True
        elif found.lastgroup == "closing":
            yield Retraction()


def without_reasoning(text: str) -> str:
    """The answer in a whole text. Reasoning that never ends leaves none."""
    stripper = ReasoningStripper()
    kept: list[str] = []
    for item in stripper.feed(text):
        if isinstance(item, Retraction):
            kept.clear()
        else:
            kept.append(item)
    return ("".join(kept) + stripper.finish()).strip()


def end_of_reasoning(text: str) -> int | None:
    """Where the answer starts, if the text has a closing marker."""
    found = _END.search(text)
    return found.end() if found else None
