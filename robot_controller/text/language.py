"""Everything that changes with the language."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Self

from yasbd import BoundaryDetector, get_supported_langs

from robot_controller.config.settings import Settings
from robot_controller.memory.topics import FileWords
from robot_controller.text.words import words_of


@dataclass(frozen=True)
class Language:
    tag: str
    name: str
    """In English, for the prompt."""
    voice: str | None
    sentence_rules: BoundaryDetector
    greeting: str
    fillers: tuple[str, ...]
    trouble: str
    out_of_order: str
    backchannels: frozenset[str]
    unfinished_words: frozenset[str]
    weak_endings: frozenset[str]
    """Words that end a long turn, but seldom a short one."""
    whole_turns: frozenset[tuple[str, ...]]
    """Phrases that are often all that someone says."""
    file_words: FileWords

    @classmethod
    def load(cls, tag: str, settings: Settings) -> Self:
        """Reads files. The settings for `sv-SE` beat those for `sv`, which beat ours."""
        code = tag.partition("-")[0]
        values = _built_in("other") | {"name": f"the language {tag}"} | _built_in(code)
        for key in (code, tag):
            if key in settings.languages:
                values |= settings.languages[key].model_dump(exclude_none=True)
        if settings.voice.name and settings.voice.language == tag:
            values["voice"] = settings.voice.name

        def word_set(key: str) -> frozenset[str]:
            return frozenset(words_of(" ".join(values.get(key, ()))))

        return cls(
            tag=tag,
            name=values["name"],
            voice=values.get("voice"),
            sentence_rules=_sentence_rules(code),
            greeting=values["greeting"],
            fillers=tuple(values["fillers"]),
            trouble=values["trouble"],
            out_of_order=values["out_of_order"],
            backchannels=word_set("backchannels") | {"mm", "hm", "mhm", "mmhm", "hmm", "mmm"},
            unfinished_words=word_set("unfinished_words"),
            weak_endings=word_set("weak_endings"),
            whole_turns=frozenset(map(words_of, values.get("whole_turns", ()))),
            file_words=FileWords(word_set("picture_words"), word_set("document_words") | {"pdf"}),
        )


@cache
def _built_in(code: str) -> dict[str, Any]:
    file = files(__package__) / "languages" / f"{code}.toml"
    return tomllib.loads(file.read_text("utf-8")) if file.is_file() else {}


@cache
def _sentence_rules(code: str) -> BoundaryDetector:
    rules = BoundaryDetector(code if code in get_supported_langs() else "en")
    list(rules.detect("Ready. Now"))  # compiles its patterns before a visitor has to wait for that
    return rules
