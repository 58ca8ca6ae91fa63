"""Tells from its last words whether an utterance can be over."""

from dataclasses import dataclass

import regex

from robot_controller.text.words import words_of

_CLAUSE = 10
"""How many words back a question word can still govern the last one."""
_QUESTION = regex.compile(r"""(?r)[?？؟][\s"'\p{Pf}\p{Pi}\p{Pe}]*$""")
_HESITATION = regex.compile(r"h?m{2,}|hm|(?:eu|[ueäö])+h+m*|u+m+|erm?")
_IN_ANY_LANGUAGE = {"hm", "hmm", "hmmm"}
"""Other hesitations are words elsewhere, as "er" and "um" are in German."""
_YES_OR_NO = {("mm", "hmm"), ("mm", "hm"), ("mm", "mm"), ("uh", "uh")}


def is_hesitation(text: str) -> bool:
    """Whether it is only the sound of someone thinking, as recognisers spell that."""
    words = words_of(text)
    return words not in _YES_OR_NO and all(map(_HESITATION.fullmatch, words))


def is_question(text: str) -> bool:
    return _QUESTION.search(text) is not None


@dataclass(frozen=True)
class Endings:
    """A language's closed classes of words, which are enough to see that more must follow."""

    unfinished_words: frozenset[str]
    """Articles, possessives, conjunctions and hesitations."""
    prepositions: frozenset[str]
    auxiliaries: frozenset[str]
    subjects: frozenset[str]
    """Pronouns that can only be a subject."""
    pronouns: frozenset[str]
    question_words: frozenset[str]
    finished_pairs: frozenset[tuple[str, ...]]
    """Exceptions, such as "come in"."""
    choice_words: frozenset[str]

    def lead_on(self, text: str) -> bool:
        """True of "I came with" and "my name is", but not of "what is it for" or "yes it is"."""
        *before, last = words_of(text[-200:])[-_CLAUSE:] or ("",)
        previous = before[-1] if before else ""
        if (previous, last) in self.finished_pairs or (previous, last) in _YES_OR_NO:
            return False
        if last in self.unfinished_words or last in _IN_ANY_LANGUAGE:
            return True
        if last in self.subjects:
            return previous not in self.auxiliaries
        asks = is_question(text) or not self.question_words.isdisjoint(before[:-1])
        if last in self.auxiliaries:
            return not (asks or previous in self.subjects or previous in self.pronouns)
        return last in self.prepositions and not asks

    def offer_choice(self, text: str) -> bool:
        """Whether it ends in a question such as "Shops or cafes?"."""
        return is_question(text) and not self.choice_words.isdisjoint(words_of(text)[-_CLAUSE:])
