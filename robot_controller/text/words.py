"""Compares speech by its words, since recognisers vary in case and punctuation."""

import unicodedata

import regex

SECONDS_A_WORD = 0.4
"""A usual pace of speech, for wherever the true times are not known."""

# Scripts without spaces count a character as a word. "3.5" and "don't" are one word each.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORD = regex.compile(
    rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|(?<=\d)[.,](?=\d)|(?<=\w)['’](?=\w))+|[\p{{Sc}}%+=]"
)


def words_of(text: str) -> tuple[str, ...]:
    text = unicodedata.normalize("NFC", text)
    return tuple(" ".join(WORD.findall(text)).casefold().replace("'", "").replace("’", "").split())
