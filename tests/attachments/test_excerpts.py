import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.attachments.base import Document, Page
from robot_controller.attachments.excerpts import excerpt
from robot_controller.content import Picture, estimate_tokens, pictures_in

FILLER = "The museum has many rooms and halls. " * 10
SCAN = Picture("scan", 1280, 1280, b"")
TOPICS = {
    7: "Volcanoes erupt near the café.",
    12: "企鹅生活在南极。",
    15: "Пингвины живут в Антарктиде.",
    18: "ペンギンは魚を食べます。",
    21: "पेंगुइन मछली खाते हैं",
    24: "นกเพนกวินกินปลา",
    27: "What is this document about?",
}


def document_of(*pages, kind="pdf"):
    return Document("file", kind, tuple(Page(n, tuple(p)) for n, p in enumerate(pages, 1)))


BOOK = document_of(*([FILLER + TOPICS.get(number, "")] for number in range(1, 31)))


def test_what_fits_is_whole_and_labelled():
    deck = document_of(["Hello", SCAN], ["Bye"], kind="powerpoint")
    shown = excerpt(deck, "", tokens=4000, pictures=1)
    assert shown.parts == ("[Slide 1 of 2]", "Hello", SCAN, "[Slide 2 of 2]", "Bye")
    assert (shown.pages, shown.whole) == ((1, 2), True)
    assert excerpt(document_of([SCAN]), "", tokens=2000, pictures=1).parts == (SCAN,)


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("Which museum room has a volcano?", 7),
        ("where is the CAFE", 7),
        ("企鹅在哪里？", 12),
        ("Где живёт пингвин?", 15),
        ("ペンギンは何を食べる？", 18),
        ("मछली कौन खाता है", 21),
        ("เพนกวินกินอะไร", 24),
    ],
)
def test_the_page_that_bears_on_the_query_comes_with_the_first(query, page):
    shown = excerpt(BOOK, query, tokens=500, pictures=0)
    assert (shown.pages, shown.whole) == ((1, page), False)


@pytest.mark.parametrize(
    ("query", "pages"),
    [
        ("What is on Page 12?", (12,)),
        ("slide twenty-three", (23,)),
        ("pages 3-5 and 9", (3, 4, 5, 9)),
        ("the last page", (30,)),
        ("the 2nd slide and the third page", (2, 3)),
        ("Seite 9", (9,)),
        ("第９页", (9,)),
        ("page 999", (1, 2, 3, 4, 5)),
        ("What is this document about?", (1, 2, 3, 4, 5)),
        ("the museum", (1, 2, 3, 4, 5)),
    ],
)
def test_pages_by_number_or_else_the_first(query, pages):
    assert excerpt(BOOK, query, tokens=500, pictures=0).pages == pages


def test_the_latest_request_wins():
    assert excerpt(BOOK, "page 3. No, page 9", tokens=110, pictures=0).pages == (9,)


def test_scans_are_limited_by_pictures():
    scans = document_of(*[[SCAN]] * 9)
    assert excerpt(scans, "", tokens=10**5, pictures=2).pages == (1, 2)
    assert excerpt(scans, "page 7", tokens=4000, pictures=4).pages == (7,)


def test_text_is_kept_when_pictures_are_not():
    deck = document_of(["cats", SCAN], ["dogs", SCAN], ["owls", SCAN])
    shown = excerpt(deck, "an owl", tokens=4000, pictures=1)
    assert (shown.pages, shown.whole) == ((1, 2, 3), False)
    assert shown.parts[-2:] == ("owls", SCAN)


def test_an_overlong_page_gives_the_passage_that_matters():
    poster = document_of([FILLER * 20 + "Tickets cost nine euros. " + FILLER * 20])
    shown = excerpt(poster, "How much is a ticket?", tokens=100, pictures=0)
    assert "Tickets cost nine euros." in shown.parts[0]
    assert not shown.whole


parts = st.text("ab 猫", min_size=1, max_size=80) | st.builds(
    Picture, st.just("id"), st.integers(1, 200), st.integers(1, 200), st.just(b"")
)


@given(
    st.lists(st.lists(parts, max_size=3), min_size=1, max_size=5),
    st.sampled_from(["", "a", "猫", "page 2", "pages 4 to 1"]),
    st.integers(0, 150),
    st.integers(0, 3),
)
def test_budgets_hold_and_whole_is_true(pages, query, tokens, pictures):
    document = document_of(*pages)
    shown = excerpt(document, query, tokens=tokens, pictures=pictures)
    assert estimate_tokens(shown.parts) <= tokens
    assert len(pictures_in(shown.parts)) <= pictures
    assert list(shown.pages) == sorted(set(shown.pages))
    assert shown.whole == (shown.parts == excerpt(document, "", tokens=10**6, pictures=99).parts)


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("Where is Zoe Muller?", "Zoë Müller is in the attic."),
        ("Where is the café?", "The CAFE is in the attic."),
        ("What is in 12?", "Number 12 is the attic."),
        ("Is there any art?", "Art is in the attic."),
        ("企鹅", "B2企鹅生活在南极。"),
    ],
)
def test_an_overlong_page_is_cut_where_the_index_found_the_words(query, line):
    text = f"Start at İzmir 4012 or 120. {FILLER * 5}{line} {FILLER * 5}"
    assert line in excerpt(document_of([text]), query, tokens=60, pictures=0).parts[0]
