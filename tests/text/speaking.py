"""Runs replies through `SpeechText`."""

from robot_controller.config.settings import Settings
from robot_controller.text.language import Language
from robot_controller.text.sentences import SpeechText

SETTINGS = Settings()


def speech(language="en-US"):
    rules = Language.load(language, SETTINGS).sentence_rules
    return SpeechText(rules, ["Smile", "BigSmile"], names=["Guide"])


def sentences(pieces, language="en-US", **how):
    text = speech(language)
    return [s for piece in pieces for s in text.feed(piece)] + list(text.finish(**how))


def spoken(reply, language="en-US"):
    """The sentences with bars between, which must not depend on how the reply is cut."""
    whole = sentences([reply], language)
    assert sentences(reply, language) == whole
    return "|".join(sentence.text for sentence in whole if sentence.text)
