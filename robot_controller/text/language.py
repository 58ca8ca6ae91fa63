"""Everything that changes with the language."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Self

from yasbd import BoundaryDetector, get_supported_langs

from robot_controller.config.settings import Settings
from robot_controller.memory.topics import FileWords
from robot_controller.text import respelling
from robot_controller.text.endings import Endings, is_question
from robot_controller.text.words import words_of

_LONGEST_REQUEST = 8


@dataclass(frozen=True)
class Language:
    """The fixed lines, word lists and sentence rules of one language."""

    tag: str
    name: str
    """In English, for the prompt."""
    voice: str | None
    sentence_rules: BoundaryDetector
    greeting: str
    fillers: tuple[str, ...]
    trouble: str
    out_of_order: str
    pardon: str
    holding: str
    change_subject: str
    farewell: str
    backchannels: frozenset[str]
    goodbyes: frozenset[tuple[str, ...]]
    repeat_requests: frozenset[tuple[str, ...]]
    pardons: frozenset[tuple[str, ...]]
    """These ask for a repeat only if they are all that is said."""
    endings: Endings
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

        def phrases(key: str) -> frozenset[tuple[str, ...]]:
            return frozenset(map(words_of, values.get(key, ())))

        respelling.prepare(tag)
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
            pardon=values["pardon"],
            holding=values["holding"],
            change_subject=values["change_subject"],
            farewell=values["farewell"],
            goodbyes=phrases("goodbyes"),
            repeat_requests=phrases("repeat_requests"),
            pardons=phrases("pardons") | {words_of(values["pardon"])},
            endings=Endings(
                unfinished_words=word_set("unfinished_words"),
                prepositions=word_set("prepositions"),
                auxiliaries=word_set("auxiliaries"),
                subjects=word_set("subjects"),
                pronouns=word_set("pronouns"),
                question_words=word_set("question_words"),
                finished_pairs=phrases("finished_pairs"),
                choice_words=word_set("choice_words"),
            ),
            file_words=FileWords(word_set("picture_words"), word_set("document_words") | {"pdf"}),
        )

    def is_backchannel(self, text: str) -> bool:
        return self.backchannels.issuperset(words_of(text))

    def asks_for_repeat(self, text: str) -> bool:
        """Whether that is all that it does."""
        words = words_of(text)
        is_short = len(words) <= _LONGEST_REQUEST
        return words in self.pardons or (is_short and holds_phrase(text, self.repeat_requests))

    def is_goodbye(self, text: str) -> bool:
        """Whoever asks something, if only how to say goodbye, stays for the answer."""
        return holds_phrase(text, self.goodbyes) and not is_question(text)


def holds_phrase(text: str, phrases: Collection[tuple[str, ...]]) -> bool:
    """Whether the text has one of them, as whole words in a row."""
    words = words_of(text)
    return any(
        words[start : start + length] in phrases
        for length in {len(phrase) for phrase in phrases if phrase}
        for start in range(len(words) - length + 1)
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
