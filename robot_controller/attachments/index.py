"""Ranks a document's pages by the words of a question, with SQLite's FTS5, in any script."""

import sqlite3
import unicodedata
import weakref
from collections.abc import Sequence

import regex

from robot_controller.content import Part, estimate_tokens, pictures_in

_STEM_LETTERS = 6
_MOST_TERMS = 40
_MOST_HITS = 200
"""Once the rarer terms are on this many pages, commoner ones cost time and change little."""
_SHARE_OF_BEST = 0.3
_TABLE = f"""CREATE VIRTUAL TABLE pages USING fts5(text, content='', prefix={_STEM_LETTERS},
    tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M*'")"""
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+"
)
_OPTIONAL_MARKS = regex.compile("[\u00ad\u0591-\u05bd\u064b-\u065f]")
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")

# Common in questions but rare in documents, so rarity alone would rank pages by them.
_QUESTION_WORDS = frozenset(
    """a about an and any are as at be by can could describe did do document does explain file
    for from give has have hello here hi how i in is it know look many me much my no of ok okay
    on or page pdf please read s said say says see show slide so summarise summarize summary t
    tell thank thanks that the there these they think this to us was we were what when where
    which who why will with would yes you your""".split()
)


class Index:
    """A document's size and words. It is held in memory only."""

    def __init__(self, pages: Sequence[Sequence[Part]]) -> None:
        texts = [[part for part in page if isinstance(part, str)] for page in pages]
        self.tokens = sum(map(estimate_tokens, pages))
        self.text_tokens = sum(map(estimate_tokens, texts))
        self.pictures = sum(len(pictures_in(page)) for page in pages)
        self._page_count = len(pages)
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        with self._database:
            self._database.execute(_TABLE)
            self._database.executemany(
                "INSERT INTO pages(rowid, text) VALUES (?, ?)",
                enumerate(_spaced(" ".join(text)) for text in texts),
            )

    def known_terms(self, query: str) -> list[str]:
        """Those of the query's last words that the document has, the rarest first."""
        words = dict.fromkeys(reversed(_WORD.findall(_spaced(query).lower())))
        terms = [word for word in words if word not in _QUESTION_WORDS][:_MOST_TERMS]
        spread = {term: self._pages_with(term) for term in terms}
        return sorted(filter(spread.get, spread), key=spread.__getitem__)

    def rank(self, terms: Sequence[str]) -> list[int]:
        """The positions of the pages that bear on `known_terms`, the best first."""
        telling, hits = [], 0
        for term in terms:
            pages = self._pages_with(term)
            if pages == self._page_count or hits > _MOST_HITS:
                break
            telling.append(term)
            hits += pages
        if not telling:
            return []
        scores = self._database.execute(
            "SELECT rowid, -rank FROM pages(?) ORDER BY rank", [" OR ".join(map(_query, telling))]
        ).fetchall()
        return [position for position, score in scores if score >= scores[0][1] * _SHARE_OF_BEST]

    def _pages_with(self, term: str) -> int:
        found = self._database.execute("SELECT count(*) FROM pages(?)", [_query(term)])
        return int(found.fetchone()[0])


def first_place(terms: Sequence[str], text: str) -> int:
    """Where the text has the first of the terms that it has at all, or 0."""
    text = _folded(text)
    for term in map(_folded, terms):
        stem = regex.escape(term.removesuffix("s")[:_STEM_LETTERS])
        # The number 12 is not in 4012, nor "art" in "start".
        start = "" if _UNSPACED.match(term) else "(?<![a-z0-9])"
        if found := regex.search(start + (rf"{term}(?!\d)" if term.isdigit() else stem), text):
            return found.start()
    return 0


def _folded(text: str) -> str:
    """Without case and accents, as in the index, and with each letter still in its place."""
    plain = {
        ord(letter): unicodedata.normalize("NFKD", letter).lower()[0]
        for letter in set(text)
        if not _UNSPACED.match(letter)
    }
    return text.translate(plain)


def _query(term: str) -> str:
    """FTS5 stems only English, so a long word also matches by its start."""
    is_long = len(term) >= _STEM_LETTERS and term.isalpha()
    return f'"{term}" OR "{term[:_STEM_LETTERS]}"*' if is_long else f'"{term}"'


def _spaced(text: str) -> str:
    """FTS5 splits at spaces, so scripts that have none are cut into pairs of letters."""

    def pairs(found: regex.Match[str]) -> str:
        run = found[0]
        pieces = [run[start : start + 2] for start in range(max(1, len(run) - 1))]
        return " ".join(["", *pieces, *(letter for letter in run if letter >= "\u3400"), ""])

    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    return _UNSPACED.sub(pairs, _OPTIONAL_MARKS.sub("", text))
