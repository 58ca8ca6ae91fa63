from hypothesis import given
from hypothesis import strategies as st

from robot_controller.attachments.base import Document, Page
from robot_controller.attachments.meanings import passages_of


def passages(text):
    return [each.text for each in passages_of(Document("file", "text", (Page(1, (text,)),)))]


def test_a_passage_is_a_sentence_or_an_item_under_its_heading():
    text = (
        "Visiting\nWe open at ten on every day\nof the week. Yes. We close at five on most days.\n"
        "## Prices\n- Adults pay 14.50 euros at the door\n- Children enter free"
    )
    assert passages(text) == [
        "Visiting: We open at ten on every day of the week.",
        "Visiting: Yes. We close at five on most days.",
        "Prices: - Adults pay 14.50 euros at the door",
        "Prices: - Children enter free",
    ]


@given(st.lists(st.tuples(st.text("a .。\n#-", max_size=4), st.integers(1, 300)), max_size=5))
def test_passages_are_bounded_and_lose_no_letter(runs):
    text = "".join(run * times for run, times in runs)
    found = passages(text)
    assert all(len(each) < 500 for each in found)
    assert "".join(found).count("a") >= text.count("a")
