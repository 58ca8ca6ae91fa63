"""The wording of prompts: who the robot is, and the rules that hold for any persona."""

import copy
import tomllib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Self

from robot_controller.config.base import read_text_file
from robot_controller.config.memory import PersonaSettings
from robot_controller.content import Message, estimate_tokens
from robot_controller.errors import UsageError
from robot_controller.memory.entries import SceneNote
from robot_controller.text.actions import Action
from robot_controller.text.words import words_of

# The rest of a Furhat's gestures, such as CloseEyes, are not worth their tokens.
_SUGGESTED_GESTURES = ("Smile", "Nod", "Shake", "Surprise", "Thoughtful", "Wink", "ExpressSad")
_RECITED_WORDS = 5


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "prompts" / f"{name}.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Briefing:
    """What a reply must know besides the timeline."""

    language: str = "English"
    gestures: Collection[str] = ()
    steering: str | None = None
    actions: Collection[Action] = ()
    """Those that the model is told of."""
    background: str = ""
    """What holds for the whole visit, such as a participant's earlier sessions."""
    situation: tuple[str, ...] = ()
    """What changes often, such as the time, the phase and sensor values. It comes last."""


class Persona:
    """Who the robot is, and the wording with which every prompt begins."""

    def __init__(self, settings: PersonaSettings, *, tiny: bool = False) -> None:
        """Reads files. A `tiny` model gets less to read, and example turns."""
        self.tiny = tiny
        self.wording = _load("standard") | (_load("tiny") if tiny else {})
        self._own = _own_words(settings)
        self._has_guide = settings.guide and not tiny
        built_in = f"{self.wording['persona']} {self.wording['blind']}"
        self._unspeakable = _phrases(built_in) if tiny and not self._own else set()
        self.tokens = self.tokens_within(0)
        """The least that it takes of a prompt."""

    def filled(self, fill: Callable[[str], str]) -> Self:
        """A copy whose own words went through `fill`, as for a participant's name."""
        persona = copy.copy(self)
        persona._own = self._own and fill(self._own)
        return persona

    def tokens_within(self, room: int) -> int:
        messages = self.opening_messages(Briefing(), sighted=True, room=room)
        return estimate_tokens(part for message in messages for part in message.parts)

    def opening_messages(
        self, briefing: Briefing, *, sighted: bool, room: int = 0, seen: Sequence[SceneNote] = ()
    ) -> list[Message]:
        """The start of every prompt. The guide is left out if it would crowd `room` tokens."""
        wording = self.wording
        rules = [self._own or wording["persona"]]
        if not self.tiny:
            rules.append(wording["rules"])
        elif not sighted:
            rules.append(wording["blind"])
        if seen:
            rules.append(wording["seen"].format(" ".join(note.text for note in seen)))
        if self._has_guide and estimate_tokens([*rules, wording["guide"]]) <= room // 3:
            rules.append(wording["guide"])
        if not self.tiny or briefing.language != "English":
            rules.append(wording["language"].format(briefing.language))
        if not self.tiny:
            if gestures := [name for name in _SUGGESTED_GESTURES if name in briefing.gestures]:
                rules.append(wording["gestures"].format("".join(f"[{g}]" for g in gestures)))
            rules += [text for name, text in wording["actions"].items() if name in briefing.actions]
        messages = [Message("system", ("\n".join(rules),), breakpoints=(0,))]
        for asked, answered in wording.get("examples", ()):
            messages += [Message("user", (asked,)), Message("assistant", (answered,))]
        return messages

    def is_recited(self, sentence: str) -> bool:
        """Whether a tiny model is reading out its instructions, as they tend to."""
        return bool(self._unspeakable) and not self._unspeakable.isdisjoint(_phrases(sentence))


def _own_words(settings: PersonaSettings) -> str | None:
    text = read_text_file(settings.file) if settings.file else settings.text
    if text is None:
        return None
    where = settings.file or "the settings"
    if not words_of(text):
        raise UsageError(
            f"The persona in {where} is empty. Write one, or remove it to use the built-in one."
        )
    return text.strip()


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = words_of(text)
    return {words[i : i + _RECITED_WORDS] for i in range(len(words) - _RECITED_WORDS + 1)}
