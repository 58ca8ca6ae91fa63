"""Tells which of several languages a transcript is in."""

from collections.abc import Sequence
from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from robot_controller.text.words import words_of

_CHARACTERS = 500
_FEWEST_WORDS = 2
_LEAD = 10
"""How many times likelier a language must be than the next of those listed."""
_LEAD_OF_OTHERS = 3
"""How many times likelier an unlisted one may be: close relatives are often mistaken."""
_MODEL_CODES = {"nb": "no", "cmn": "zh", "fil": "tl", "iw": "he"}
# "Who was Leonardo Rossi?" is no Italian. German loses its nouns, and is known without them.
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\p{Ll}\w*")


def prepare() -> None:
    """Loads the model, which takes about a second and 80 MB. Call it in a thread."""
    _identifier()


def language_of(text: str, among: Sequence[str]) -> str | None:
    """The first of the tags whose language the text is clearly in. Short turns often have none."""
    text = _NAME.sub("", text[-_CHARACTERS:]).lower()
    if len(words_of(text)) < _FEWEST_WORDS:
        return None
    likelihood = dict(_identifier().rank(text))
    tags = {_code(tag): tag for tag in reversed(among)}
    best, second, *_ = [*sorted(tags, key=lambda code: -likelihood.get(code, 0)), "", ""]
    rivals = (_LEAD * likelihood.get(second, 0), max(likelihood.values()) / _LEAD_OF_OTHERS)
    return tags[best] if likelihood.get(best, 0) > max(rivals) else None


def _code(tag: str) -> str:
    code = tag.partition("-")[0]
    return _MODEL_CODES.get(code, code)


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
