"""Chooses the part of a document that a prompt has room for."""

import re
import unicodedata
from collections.abc import Sequence

from robot_controller.attachments.base import Document, Excerpt, Match, Page
from robot_controller.attachments.index import first_place
from robot_controller.content import Part, estimate_tokens, pictures_in

_QUERY_CHARACTERS = 600
_MOST_PAGES_PASSED_OVER = 20
_PICTURES_LEFT_OUT = "[Not every picture here is shown.]"
_CUT = "[…]"

_NUMBER_WORDS = re.findall(
    r"\w+",
    """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""",
)
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ORDINALS = re.findall(r"\w+", "first second third fourth fifth sixth seventh eighth ninth tenth")
_VALUES = {
    **{word: value for value, word in enumerate(_NUMBER_WORDS, 1)},
    **{word: value for value, word in enumerate(_ORDINALS, 1)},
    **{word: value * 10 for value, word in enumerate(_TENS, 2)},
}
_PAGE = (
    r"(?:pages?|slides?|pp?\.|seiten?|folien?|p[aá]gin(?:as?|e)|diapositiv[ae]s?|dia|bladzijde"
    r"|sid(?:an?|e)|sivu\w{0,3}|stron\w{1,2}|sayfa|страниц\w{1,2}|слайд\w{0,2}|صفحة|الصفحة)"
)
_NUMBER = (
    rf"(?:\d{{1,4}}(?!\d)|(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_NUMBER_WORDS[:9])}))?\b"
    rf"|(?:{'|'.join(_NUMBER_WORDS)})\b)"
)
_RANGE = re.compile(rf"({_NUMBER})(?: ?(?:-|–|to|through) ?({_NUMBER}))?")
_PAGE_REQUEST = re.compile(
    rf"\b{_PAGE} ?(?:number |no\.? |#)?{_NUMBER}(?: ?(?:,|&|and|-|–|to|through) ?{_NUMBER})*"
    rf"|\b(?P<ordinal>{'|'.join(_ORDINALS)}|last|final|\d{{1,4}}(?=st|nd|rd|th))\w{{0,2}} {_PAGE}\b"
    r"|\d{1,4} ?(?:页|頁|ページ|枚目|페이지|쪽)|(?:スライド|幻灯片|슬라이드) ?\d{1,4}"
)


def excerpt(
    document: Document, query: str, *, tokens: int, pictures: int, found: Sequence[Match] = ()
) -> Excerpt:
    """The whole document if it fits, or else the pages that bear on the end of `query`.

    `found` has the pages that are closest in meaning, the best first.
    """
    index = document.index
    if index.tokens <= tokens and index.pictures <= pictures:
        parts = tuple(part for page in document.pages for part in _labelled(document, page))
        if estimate_tokens(parts) <= tokens:
            return Excerpt(parts, tuple(page.number for page in document.pages), whole=True)
    if document.small and pictures > 0 and estimate_tokens([document.small]) <= tokens:
        return Excerpt((document.small,), (1,), whole=False)

    query = unicodedata.normalize("NFKC", query[-_QUERY_CHARACTERS:]).lower()
    terms = index.known_terms(_PAGE_REQUEST.sub(" ", query))
    every_page = range(len(document.pages))
    asked, matching = _asked_for(query, len(every_page)), index.rank(terms)
    if found:
        # Words catch the names and numbers that meaning blurs, but mislead across languages.
        closest = [match.position for match in found]
        matching = [*closest[:1], *matching[:1], *closest[1:], *matching[1:2]]
    wanted = asked + matching
    if not wanted or 0 < index.text_tokens <= tokens:
        wanted += every_page
    elif not asked:
        wanted.append(0)  # it says what the document is

    chosen: dict[int, list[Part]] = {}
    passed_over = 0
    for position in dict.fromkeys(wanted):
        page = document.pages[position]
        label = _label(document, page)
        room = tokens - estimate_tokens(label)
        shown = _without_spare_pictures(page.parts, room, pictures)
        if estimate_tokens(shown) > room:
            if chosen:
                break
            offsets = [match.offset for match in found if match.position == position]
            shown = _passage(page.text, offsets, terms, room)
        if not shown:
            passed_over += 1
            if passed_over > _MOST_PAGES_PASSED_OVER:
                break
            continue
        chosen[position] = [*label, *shown]
        tokens -= estimate_tokens(chosen[position])
        pictures -= len(pictures_in(shown))

    return Excerpt(
        tuple(part for position in sorted(chosen) for part in chosen[position]),
        tuple(document.pages[position].number for position in sorted(chosen)),
        whole=False,
    )


def _label(document: Document, page: Page) -> list[Part]:
    unit = "Slide" if document.kind == "powerpoint" else "Page"
    return [f"[{unit} {page.number} of {len(document.pages)}]"] if len(document.pages) > 1 else []


def _labelled(document: Document, page: Page) -> list[Part]:
    return [*_label(document, page), *page.parts]


def _asked_for(query: str, page_count: int) -> list[int]:
    """The positions of the pages that the query names, the latest request first."""
    numbers: list[int] = []
    for request in reversed(list(_PAGE_REQUEST.finditer(query))):
        if ordinal := request["ordinal"]:
            numbers.append(page_count if ordinal in ("last", "final") else _value(ordinal))
        else:
            for first, last in _RANGE.findall(request[0]):
                numbers += range(_value(first), min(_value(last or first), page_count) + 1)
    return [number - 1 for number in numbers if 1 <= number <= page_count]


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    return sum(_VALUES[word] for word in number.replace("-", " ").split())


def _without_spare_pictures(parts: Sequence[Part], tokens: int, pictures: int) -> list[Part]:
    """All the text, and the pictures that fit beside it."""
    if estimate_tokens(parts) <= tokens and len(pictures_in(parts)) <= pictures:
        return list(parts)
    text = [part for part in parts if isinstance(part, str)]
    tokens -= estimate_tokens([*text, _PICTURES_LEFT_OUT])
    kept: list[Part] = []
    for part in parts:
        if isinstance(part, str):
            kept.append(part)
        elif pictures > 0 and (cost := estimate_tokens([part])) <= tokens:
            kept.append(part)
            tokens -= cost
            pictures -= 1
    return [*kept, _PICTURES_LEFT_OUT] if kept and pictures_in(parts) else kept


def _passage(text: str, offsets: Sequence[int], terms: Sequence[str], tokens: int) -> list[Part]:
    """As much of a text as fits, around the first offset or else the rarest of the terms."""
    size = 4 * tokens - 2 * len(_CUT.encode())
    if size <= 0:
        return []
    found = offsets[0] if offsets else first_place(terms[:10], text)
    encoded = text.encode(errors="replace")
    middle = len(text[:found].encode(errors="replace"))
    start = max(0, min(middle - size // 3, len(encoded) - size))
    passage = encoded[start : start + size].decode(errors="ignore")
    return [(_CUT if start else "") + passage + (_CUT if start + size < len(encoded) else "")]
