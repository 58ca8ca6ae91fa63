"""Ranks a document's pages for a question, with BM25, in any script."""

import math
import re
import unicodedata
import zlib
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from robot_controller.content import Part, estimate_tokens, pictures_in

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_STEM_LETTERS = 6
_MOST_POSTINGS = 2000
_SHARE_OF_BEST = 0.3

# Common in questions but rare in documents, so rarity alone would rank pages by them.
_QUESTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be by can could describe did do document does explain file
        for from give has have hello here hi how i in is it know look many me much my no of ok okay
        on or page pdf please read s said say says see show slide so summarise summarize summary t
        tell thank thanks that the there these they think this to us was we were what when where
        which who why will with would yes you your""",
    )
)


@cache
def _word_pattern() -> re.Pattern[str]:
    """A run of a script that has no spaces, or else a word, with any Indic vowel signs."""
    unspaced = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    return re.compile(f"([{unspaced}]+)|((?:[^\\W_{unspaced}]|[\u0900-\u0963\u0966-\u0dff])+)")


def terms_of(text: str) -> Iterator[str]:
    """Words and their stems, without case or accents; pairs of letters where words run on."""
    plain = re.sub(
        "[\u00ad\u0300-\u036f\u0591-\u05bd\u064b-\u065f]", "", unicodedata.normalize("NFKD", text)
    )
    for run, word in _word_pattern().findall(unicodedata.normalize("NFC", plain).casefold()):
        if run:
            yield from (run[start : start + 2] for start in range(max(1, len(run) - 1)))
            yield from (letter for letter in run if letter >= "\u3400")
        elif word not in _QUESTION_WORDS:
            singular = word.removesuffix("s") if len(word) > 3 else word
            yield singular
            if len(singular) > _STEM_LETTERS and singular.isalpha():
                yield singular[:_STEM_LETTERS]


def _key(term: str) -> int:
    return zlib.crc32(term.encode())


class Index:
    """Flat arrays, sorted by term: small, and quick to pass between processes."""

    def __init__(self, pages: Sequence[Sequence[Part]]) -> None:
        texts = [[part for part in page if isinstance(part, str)] for page in pages]
        self.tokens = sum(map(estimate_tokens, pages))
        self.text_tokens = sum(map(estimate_tokens, texts))
        self.pictures = sum(len(pictures_in(page)) for page in pages)
        self._page_count = len(pages)

        counts = [Counter(terms_of(" ".join(text))) if text else Counter() for text in texts]
        usual_length = sum(count.total() for count in counts) / max(1, len(pages)) or 1
        postings: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
        for position, count in enumerate(counts):
            length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * count.total() / usual_length
            for term, times in count.items():
                postings[_key(term)].append((position, times / (times + _SATURATION * length)))

        self._keys, self._starts = array("I", sorted(postings)), array("I", [0])
        self._positions, self._weights = array("H"), array("f")
        for key in self._keys:
            for position, weight in postings[key]:
                self._positions.append(position)
                self._weights.append(weight)
            self._starts.append(len(self._positions))

    def known_terms(self, query: str) -> list[str]:
        """The terms of the query that the document has, the rarest first."""
        spread = {term: len(self._postings(term)) for term in dict.fromkeys(terms_of(query))}
        return sorted(filter(spread.get, spread), key=spread.__getitem__)

    def rank(self, terms: Sequence[str]) -> list[int]:
        """The positions of the pages that bear on `known_terms`, the best first."""
        scores: defaultdict[int, float] = defaultdict(float)
        seen = 0
        for postings in map(self._postings, terms):
            if len(postings) == self._page_count or seen > _MOST_POSTINGS:
                break
            seen += len(postings)
            rarity = math.log(1 + (self._page_count - len(postings) + 0.5) / (len(postings) + 0.5))
            for posting in postings:
                scores[self._positions[posting]] += rarity * self._weights[posting]
        least = max(scores.values(), default=0) * _SHARE_OF_BEST
        good = [position for position, score in scores.items() if score >= least]
        return sorted(good, key=scores.__getitem__, reverse=True)

    def _postings(self, term: str) -> range:
        key = _key(term)
        place = bisect_left(self._keys, key)
        if place == len(self._keys) or self._keys[place] != key:
            return range(0)
        return range(self._starts[place], self._starts[place + 1])
