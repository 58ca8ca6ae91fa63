import csv
import errno
import io
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from robot_controller import events
from robot_controller.errors import UsageError
from robot_controller.records.export import tables
from robot_controller.records.export.plots import box_plot
from robot_controller.records.spreadsheet import inert
from tests.support.visits import (
    SAMPLE,
    cli,
    command,
    read_csv,
    record,
    started,
    turn,
    whole_visit,
)

RECORDS = Path("records")


def test_the_sample_as_a_table(sample):
    assert cli("export", "--out", "t.csv").stdout == "Wrote 2 turns of 1 visit to t.csv.\n"
    assert Path("t.csv").read_bytes().startswith(b"\xef\xbb\xbfvisit,participant,condition,")
    first, second = read_csv("t.csv")
    expected = {
        "visit": ["20270115T080000Z-12e345678901"] * 2,
        "participant": ["007", "007"],
        "participant_key": ["id:007", "id:007"],
        "time": ["2027-01-15T08:00:03.000Z", "2027-01-15T08:00:12.000Z"],
        "seconds": ["3.0", "12.0"],
        "mode": ["automatic", "approve"],
        "generated": ["A red card.", "Den är grön."],
        "spoken": ["A red card.", "Den är blå."],
        "gap": ["1.2", "3.3"],
        "request": ["-0.1", "-0.1"],
        "prompt_tokens": ["500", "500"],
        "all_prompt_tokens": ["800", "570"],
        "all_requests": ["2", "2"],
        "fallback": ["FALSE", "FALSE"],
        "failing": ["broker", "broker"],
        "actions": ["", "mode approve"],
        "markers": ["", "laughed"],
    }
    assert {column: [first[column], second[column]] for column in expected} == expected


def test_semicolons_come_with_decimal_commas(sample):
    cli("export", "--out", "t.csv", "--semicolons")
    first, _ = read_csv("t.csv", delimiter=";")
    assert (first["gap"], first["spoken"]) == ("1,2", "A red card.")


async def test_every_marker_has_a_row_even_in_a_visit_without_turns():
    marker = command("aa", "marker", {"text": "=early"}, time=1003.5)
    await record(RECORDS, [started(visit="aa", time=1000.0), marker])
    shutil.copytree(SAMPLE, RECORDS / "other PC")
    cli("export", "--out", "m.csv", "--rows", "markers")
    rows = [(row["turn"], row["seconds"], row["marker"]) for row in read_csv("m.csv")]
    assert rows == [("", "3.5", "'=early"), ("2", "6.0", "laughed")]


async def test_a_greeting_has_no_gap_and_an_anonymous_turn_no_text():
    greeting = turn("aa", 1, heard="", kind="greeting")
    await record(RECORDS, [started(None, visit="aa"), greeting, turn("aa", 2)])
    cli("export", "--out", "t.csv")
    rows = [(row["gap"], row["heard"], row["participant_key"]) for row in read_csv("t.csv")]
    assert rows == [("", "", ""), ("1.2", "", "")]


async def test_one_participant_can_be_exported_alone():
    await record(RECORDS, whole_visit("p1") + whole_visit("P1"))
    cli("export", "--out", "t.csv", "--participant", "p1")
    assert [row["participant"] for row in read_csv("t.csv")] == ["p1"]


@given(st.text("=+-@;,'\" \t\r\na1"))
@example("fine;=1+1")
def test_no_cell_is_a_formula_however_it_is_split_and_the_text_is_recoverable(text):
    file = io.StringIO(newline="")
    csv.writer(file).writerow(["before", inert(text), "after"])
    for delimiter in ",;":
        rows = csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=delimiter)
        assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for row in rows for cell in row)
    assert re.sub(r"(^|[;\t\r\n])'", r"\1", inert(text)) == text


@pytest.mark.parametrize("out", ["t.csv", "r.html"])
def test_a_failed_export_leaves_the_earlier_one(sample, monkeypatch, out):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path(out).write_text("earlier")
    monkeypatch.setattr("os.fsync", fail)
    assert "No space left" in str(cli("export", "--out", out).exception)
    assert Path(out).read_text() == "earlier"
    assert {path.name for path in Path().iterdir()} == {out, "records"}


def test_mistakes_are_explained():
    assert "--config" in str(cli("export", "--out", "t.csv").exception)
    RECORDS.mkdir()
    assert cli("export", "--out", "t.csv").exception.exit_code == 1
    for out in ("t.xlsx", "missing/t.csv"):
        assert isinstance(cli("export", "--out", out).exception, UsageError)
    assert not Path("t.csv").exists()


def test_the_report_is_self_contained(sample):
    assert cli("export", "--out", "r.html").exit_code == 0
    page = Path("r.html").read_text("utf-8")
    assert page.count("<svg") == 2 and page.count('<img src="data:image/jpeg') == 3
    assert not re.search(r'(src|href)="(?!data:|#)|url\(|<script', page)
    story = ["What is this?", "A red card.", "laughed", "Och den här?", "Den är blå."]
    assert sorted(story, key=page.index) == story
    assert page.count("n = 1<") == 2  # The edited reply is in neither plot.


async def test_the_report_s_figures_are_of_the_model_s_answers_alone():
    await record(
        RECORDS,
        [
            started(visit="aa"),
            turn("aa", 1, gap=1.0),
            turn("aa", 2, spoken="Sorry?", gap=9.0, outcome="failed", fault="unavailable"),
            turn("aa", 3, spoken="", gap=None, outcome="unanswered"),
        ],
    )
    cli("export", "--out", "r.html")
    figures, transcripts = Path("r.html").read_text("utf-8").split("<h2>Transcripts")
    assert figures.count("n = 1<") == 2 and "1.00 s" in figures
    assert "9.00 s · failed · unavailable" in transcripts


async def test_the_report_tells_withdrawn_consent_from_given():
    answers = [command("aa", "consent", {"given": given}) for given in (True, False)]
    await record(RECORDS, [started(visit="aa"), *answers])
    cli("export", "--out", "r.html")
    told = re.findall(">(consent[^<]*)<", Path("r.html").read_text("utf-8"))
    assert told == ["consent: given", "consent: withdrawn"]


async def test_markup_in_the_report_stays_text():
    markup = '"><img src=x onerror=alert(1)>'
    happenings = whole_visit(markup, markup, markup, visit="aa")
    happenings[2:2] = [
        command("aa", "marker", {"text": markup}),
        command("aa", "say", {"text": markup}),
        events.ToolCalled("aa", markup, True, 0.1, markup, markup),
        turn("aa", speaker=markup),
        events.HealthChanged("model", False, markup),
    ]
    await record(RECORDS, happenings)
    cli("export", "--out", "r.html")
    page = Path("r.html").read_text("utf-8")
    assert "<img" not in page and page.count("&lt;img") >= 8


@given(st.lists(st.integers(-5000, 10**7).map(lambda n: n / 1000), min_size=1))
def test_a_plot_holds_all_of_its_values(values):
    plot = box_plot("", {"a": values, "empty": []})
    [box] = plot.boxes
    assert (box.dots[0], box.dots[-1]) == (min(values), max(values))
    assert all(-1e-9 <= plot.along(value) <= 1 + 1e-9 for value in values)
    assert 2 <= len(plot.ticks) <= 7


def test_every_column_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "exports.md").read_text("utf-8")
    columns = {column for table in tables.TABLES.values() for column in table.columns}
    assert {column for column in columns if f"`{column}`" not in page} == set()
