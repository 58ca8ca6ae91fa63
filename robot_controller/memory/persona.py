"""The wording of prompts: who the robot is, and the rules that hold for any persona."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from robot_controller.config.base import read_text_file
from robot_controller.config.memory import PersonaSettings
from robot_controller.content import Message, estimate_tokens
from robot_controller.errors import UsageError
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
    def __init__(self, settings: PersonaSettings, *, tiny: bool = False) -> None:
        """Reads files. A `tiny` model gets less to read, and example turns."""
        self.tiny = tiny
        self.wording = _load("standard") | (_load("tiny") if tiny else {})
        self._own = settings.text or (read_text_file(settings.file) if settings.file else None)
        if self._own is not None and not self._own.strip():
            raise UsageError(f"The persona in {settings.file or 'the settings'} is empty.")
        built_in = f"{self.wording['persona']} {self.wording['blind']}"
        self._unspeakable = _phrases(built_in) if tiny and not self._own else set()

    @property
    def tokens(self) -> int:
        messages = self.opening_messages(Briefing(), sighted=True)
        return estimate_tokens(part for message in messages for part in message.parts)

    def opening_messages(self, briefing: Briefing, *, sighted: bool) -> list[Message]:
        wording = self.wording
        rules = [(self._own or wording["persona"]).strip()]
        if not sighted:
            rules.append(wording["blind"])
        elif not self.tiny:
            rules += [wording["sight"]] if self._own else [wording["opening"], wording["sight"]]
        if not self.tiny or briefing.language != "English":
            rules.append(wording["language"].format(language=briefing.language))
        gestures = [f"[{name}]" for name in _SUGGESTED_GESTURES if name in briefing.gestures]
        if gestures and not self.tiny:
            rules.append(wording["gestures"].format(gestures="".join(gestures)))
        if briefing.steering:
            rules.append(wording["steering"].format(steering=briefing.steering))
        messages = [Message("system", ("\n".join(rules),))]
        for asked, answered in wording.get("examples", ()):
            messages += [Message("user", (asked,)), Message("assistant", (answered,))]
        return messages

    def is_recited(self, sentence: str) -> bool:
        """Whether a tiny model is reading out its instructions, as they tend to."""
        return bool(self._unspeakable) and not self._unspeakable.isdisjoint(_phrases(sentence))


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = words_of(text)
    return {words[i : i + _RECITED_WORDS] for i in range(len(words) - _RECITED_WORDS + 1)}
