import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.attachments.base import Unreadable
from robot_controller.attachments.readers.pagination import paginate
from robot_controller.content import estimate_tokens
from tests.support.files import outline, read_here

TEXT = "# Café\n\n" + "".join(f"- item {number}\n  - 猫\n" for number in range(600))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_editor_gives_the_same_pages(encoding, ending):
    pages = outline(read_here(TEXT.replace("\n", ending).encode(encoding)))
    assert pages == outline(read_here(TEXT.encode()))
    assert len(pages) > 1
    assert "\n".join(text for (text,) in pages) == TEXT.strip()


@pytest.mark.parametrize("text", ["BMW makes cars and bikes", "A PDF starts with %PDF-1.4", "PK"])
def test_text_that_resembles_a_signature_is_text(text):
    assert outline(read_here(text.encode())) == [[text]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("Café".encode("cp1252"), "as UTF-8"),
        ("Café".encode("utf-16"), "as UTF-8"),
        (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        (rb"{\rtf1\ansi Open daily}", "RTF"),
        (b" \n\n", "no text"),
        (b"\x7fELF\x02\x01\0\0", "unknown kind"),
        (b"text " * 1000 + b"\0\0\0", "unknown kind"),
        (b"PK\3\4\0xl/workbook.xml PK\5\6", "Excel workbook"),
        (b"page\f" * 501, "500 pages"),
        (b"\xd0\xcf\x11\xe0\0", "old Office format"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_gets_its_cause(data, cause):
    with pytest.raises(Unreadable, match=cause):
        read_here(data)


def test_colour_codes_are_dropped():
    assert outline(read_here(b"\x1b[1;32mOpen\x1b[0m daily")) == [["Open daily"]]


@given(st.lists(st.tuples(st.text("a 猫\n\f", max_size=4), st.integers(1, 2000)), max_size=5))
def test_pages_are_bounded_and_lose_nothing(runs):
    text = "".join(run * times for run, times in runs)
    pages = ["".join(page) for page in paginate([text])]
    assert "".join("".join(pages).split()) == "".join(text.split())
    assert all(0 < estimate_tokens(["".join(page.split())]) < 1300 for page in pages)


def table(separator=",", above="", row="Person {0},{0},4{0}\n"):
    rows = "name,room,phone\n" + "".join(map(row.format, range(600)))
    return above + rows.replace(",", separator)


@pytest.mark.parametrize(
    ("text", "top_row"),
    [
        (table(), "name,room,phone"),
        (table(";").replace(";4", ";4,"), "name;room;phone"),
        (table("\t"), "name\troom\tphone"),
        (table(", "), "name,room,phone"),
        (table(above="sep=,\nStaff,,\n,,\n"), "name,room,phone"),
        (table(row='"Doe, Jo {0}","on\nleave",{0}\n\n'), "name,room,phone"),
        (table(" | ", above="# Staff\n\nday | hours\n\n"), "name | room | phone"),
        (table(" | ").replace("| 4", "| 4,"), "name | room | phone"),
    ],
    ids=["commas", "semicolons", "tabs", "spaces", "title", "quotes", "markdown", "decimals"],
)
def test_every_page_of_a_table_names_its_columns(text, top_row):
    first, *later = (page.text for page in read_here(text.encode()).pages)
    assert "[Top row" not in first
    assert {page.partition("\n")[0] for page in later} == {f"[Top row: {top_row}]"}


@pytest.mark.parametrize("between", ["\n", " "])
def test_prose_after_a_table_gets_no_top_row(between):
    text = "day | hours\n\n" + f"We open, as a rule, at ten.{between}Come, or not.{between}" * 300
    assert not any("[Top row" in page.text for page in read_here(text.encode()).pages)


def test_accents_are_the_same_however_they_were_typed():
    assert outline(read_here("Zoe\u0308".encode())) == [["Zo\u00eb"]]
