"""Fills the `{name}` places in a study's lines and prompts."""

import unicodedata
from collections.abc import Iterable, Iterator

import regex

from robot_controller.config.base import read_text_file
from robot_controller.config.settings import Settings
from robot_controller.config.study import Phase
from robot_controller.study.enrolment import Enrolment

_NAME = r"\p{Zs}*[^\W\d][\w\-\p{Zs}]{0,200}"
_PLACE = regex.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")
"""Either `{{name}}`, which stands for itself in single braces, or `{name}`."""


def key_of(name: str) -> str:
    """The same for `First name`, `first_name` and `FIRST-NAME`."""
    return "_".join(regex.findall(r"[^\s_-]+", unicodedata.normalize("NFKC", name).casefold()))


def _places_in(texts: Iterable[str]) -> list[str]:
    """The keys of the variables that the texts need, each once."""
    found = (place[2] for text in texts for place in _PLACE.finditer(text))
    return list(dict.fromkeys(key_of(name) for name in found if name))


def _texts_of(phases: Iterable[Phase]) -> Iterator[str]:
    for phase in phases:
        yield from filter(None, (phase.say, phase.prompt, phase.until))
        yield from (question.ask for question in phase.questions)


def needed_in(settings: Settings, session: int) -> list[str]:
    """The keys of the variables that a session needs. It reads the persona's file."""
    study, persona = settings.study, settings.persona
    own_persona = read_text_file(persona.file) if persona.file else persona.text
    lines = (own_persona, study.opening, study.closing, study.prompt)
    phases = _texts_of(settings.phases_in(session))
    return _places_in([*filter(None, lines), *settings.wizard.lines.values(), *phases])


class Variables:
    """One visitor's values. In a study that has no variables, braces are ordinary text."""

    def __init__(self, settings: Settings, enrolment: Enrolment) -> None:
        self.in_use = bool(
            settings.study.participants
            or enrolment.variables
            or _places_in(_texts_of(settings.phases))
        )
        built_in = {
            "participant": enrolment.participant,
            "condition": enrolment.condition,
            "session": str(enrolment.session or 1),
            **enrolment.factors,
        }
        given = (*built_in.items(), *enrolment.variables.items())
        self._values = {key_of(name): value for name, value in given if value}

    def lacking(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if key not in self._values]

    def fill(self, text: str) -> str:
        """Values are not searched for places. One that an anonymous visitor lacks is left out."""
        if not self.in_use:
            return text
        return _PLACE.sub(lambda place: place[1] or self._values.get(key_of(place[2]), ""), text)
