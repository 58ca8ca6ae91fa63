"""What a paper, or a front desk, asks of the exports."""

import calendar
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from robot_controller import events
from robot_controller.events import Position, Timings
from robot_controller.records import selection
from robot_controller.records.reading import find_records
from tests.support.visits import (
    called,
    cli,
    command,
    exported,
    hearing,
    lines_of,
    record,
    record_files,
    report,
    started,
    status,
    told,
    turn,
    whole_visit,
)

RECORDS = Path("records")
T0 = 1_800_000_000.0


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def interview():
    """A question, an edited answer with a tool, a discarded one, and an accepted one."""
    place = Position("hobbies", 2, 3, 1, 8)

    def at(second):
        return {"time": T0 + second}

    def took(number, ended, began, first, last, **more):
        timings = Timings(T0 + ended, 0.5, None, None, None, first, last, began)
        moment = at(ended + (last or 3))
        return turn("aa", number, timings=timings, position=place, **more, **moment)

    def proposed(second, text):
        return [
            status("aa", "approval", position=place, **at(second)),
            events.ReplyProposed("aa", second, text, **at(second)),
        ]

    def decided(second, name, **arguments):
        after = status("aa", "listening", position=place, **at(second))
        return [after, command("aa", name, arguments, **at(second + 0.001))]

    design = {"session": 2, "order": ("cold+long", "warm+brief")}
    factors = {"tone": "warm", "length": "brief"}
    return [
        started("007", "warm+brief", "aa", factors=factors, **design, **at(0)),
        status("aa", position=place, question="What do you do for fun?", **at(0)),
        took(1, 0, None, 0.5, 3, heard="", spoken="What do you do for fun?", kind="line"),
        *proposed(8, "Dull."),
        *decided(8.5, "regenerate"),
        *proposed(9, "Booked!"),
        *decided(10, "approve", text="I booked it.", proposal=9),
        events.ToolCalled("aa", "book", True, 0.25, '{"day": "Friday"}', "Done", **at(10.3)),
        called("aa", **at(10.4)),
        took(2, 7, -2.5, 4, 6, heard="Tours", spoken="I booked it.", generated="Booked!",
             decision="edited"),
        *proposed(16, "Hm."),
        *decided(17, "stop"),
        took(3, 15, -2.5, None, None, heard="And chess", spoken="", generated="Hm.",
             outcome="unanswered", decision="discarded"),
        command("aa", "gesture", {"name": "Nod"}, **at(19)),
        *proposed(22, "Nice."),
        *decided(22.5, "approve", text=None),
        took(4, 21, -1, 2, 3, heard="And golf", spoken="Nice.", decision="accepted"),
        command("aa", "note", {"text": "Low", "key": "battery", "speak": True}, **at(25)),
        command("aa", "next", error="This is the last phase.", **at(26)),
        events.VisitEnded("aa", "limit", 4, 30.0, **at(30)),
    ]  # fmt: skip


async def test_a_row_per_turn():
    await record(RECORDS, interview())
    rows = exported()
    assert columns(rows, "onset", "duration", "latency", "decision", "tools") == [
        ("", "", "", "", ""),
        ("4.5", "2.5", "1.5", "edited", "book"),
        ("12.5", "2.5", "-0.5", "discarded", ""),
        ("20.0", "1.0", "", "accepted", ""),
    ]
    design = ("phase", "question", "session", "order", "factors", "factor_tone", "factor_length")
    assert set(columns(rows, *design)) == {
        ("hobbies", "1", "2", "cold+long | warm+brief", "tone=warm | length=brief", "warm", "brief")
    }


async def test_a_row_per_visit_even_without_turns_or_an_end():
    unfinished = [started(None, visit="bb", time=T0 + 99), called("bb", time=T0 + 104)]
    await record(RECORDS, interview() + unfinished)
    names = ("length", "ended", "last_phase", "turns", "unanswered", "median_gap", "median_latency")
    counts = ("accepted", "edited", "discarded", "tool_count", "all_requests", "factor_tone")
    assert columns(exported("visits"), *names, *counts) == [
        ("30.0", "limit", "hobbies", "4", "1", "2.0", "0.5", "1", "1", "2", "1", "1", "warm"),
        ("5.0", "unfinished", "", "0", "0", "", "", "0", "0", "0", "0", "1", ""),
    ]


async def test_a_row_per_action_and_per_call_to_a_tool():
    await record(RECORDS, interview())
    names = ("turn", "seconds", "command", "text", "details", "decision", "proposed", "error")
    assert columns(exported("actions"), *names) == [
        ("2", "8.501", "regenerate", "", "", "discarded", "Dull.", ""),
        ("2", "10.001", "approve", "I booked it.", "", "edited", "Booked!", ""),
        ("3", "17.001", "stop", "", "", "discarded", "Hm.", ""),
        ("4", "19.0", "gesture", "Nod", "", "", "", ""),
        ("4", "22.501", "approve", "", "", "accepted", "Nice.", ""),
        ("4", "25.0", "note", "Low", "key=battery speak", "", "", ""),
        ("4", "26.0", "next", "", "", "", "", "This is the last phase."),
    ]
    assert columns(exported("tools"), "turn", "phase", "tool", "arguments", "result") == [
        ("2", "hobbies", "book", '{"day": "Friday"}', "Done")
    ]


def test_the_first_release_s_decisions_are_worked_out(sample):
    assert columns(exported(), "decision") == [("",), ("edited",)]


async def test_the_report_keeps_events_in_order():
    await record(RECORDS, interview())
    assert told(report())[:12] == [
        ("Phase", "hobbies, question 1"),
        ("Robot", "What do you do for fun? line"),
        ("Visitor", "Tours"),
        ("Proposed", "Dull."),
        ("Operator", "regenerate discarded"),
        ("Proposed", "Booked!"),
        ("Operator", "approve: I booked it. edited"),
        ("Tool", 'book {"day": "Friday"} → Done 0.25 s'),
        ("Robot", "I booked it. 4.00 s · editedGenerated: Booked!"),
        ("Visitor", "And chess unanswered · discardedGenerated: Hm."),
        ("Proposed", "Hm."),
        ("Operator", "stop discarded"),
    ]


async def test_the_report_keeps_cause_before_effect_within_a_millisecond():
    said = turn("aa", 1, "", "Go on.", 0.0, kind="operator", speech_ended=T0, time=T0 + 0.002)
    asked = turn("aa", 2, "Why?", "Because.", 0.0, speech_ended=T0, time=T0 + 0.003)
    order = command("aa", "say", {"text": "Go on."}, time=T0 + 0.001)
    await record(RECORDS, [started(visit="aa", time=T0), order, said, asked])
    assert [who for who, _ in told(report())] == ["Operator", "Robot", "Visitor", "Robot"]


async def test_the_report_tells_a_participant_s_visits_apart():
    sessions = [whole_visit("Ann", session=n, time=T0 + at) for at, n in enumerate((1, 1, 2))]
    await record(RECORDS, [event for visit in (*sessions, whole_visit("Bo")) for event in visit])
    labels = re.findall('<a href="#[^"]*">([^<]*)', report())
    assert sorted(labels) == [
        "Ann, visit 1",
        "Ann, visit 2 (session 1)",
        "Ann, visit 3 (session 2)",
        "Bo",
    ]


async def test_who_said_what():
    (one, first), (two, second) = hearing("aa", "Hi", "Visitor 1"), hearing("aa", "Yo", "Visitor 2")
    both = turn("aa", heard="Hi Yo", heard_entries=(first, second), speaker="Visitor 2")
    await record(RECORDS, [started(visit="aa"), *one, *two, both])
    assert columns(exported(), "speaker") == [("Visitor 1 | Visitor 2",)]
    assert told(report())[:2] == [("Visitor 1", "Hi"), ("Visitor 2", "Yo")]


async def test_a_withdrawn_visit_is_left_out_unless_it_is_asked_for():
    withdrawn = [*whole_visit("Ann", visit="aa")[:-1], events.VisitEnded("aa", "withdrawn", 1, 5.0)]
    await record(RECORDS, withdrawn + whole_visit("Bo", heard="withdrawn"))
    assert "withdrawn in 1 visit" in cli("export", "--out", "t.csv").stderr
    assert columns(exported("visits"), "participant") == [("Bo",)] and "Ann" not in report()
    rows = exported("turns", "--include-withdrawn")
    assert sorted(columns(rows, "participant", "withdrawn")) == [("Ann", "TRUE"), ("Bo", "FALSE")]
    assert "Consent withdrawn" in report("--include-withdrawn")
    for choice in (["aa"], ["--participant", "Ann"], [record_files(RECORDS)[0]]):
        assert "--include-withdrawn" in str(cli("replay", *choice).exception)


@pytest.mark.parametrize("arguments", [{"arguments": {"given": False}}, {}])
def test_a_withdrawal_that_the_first_release_recorded_counts(sample, arguments):
    [path] = record_files(RECORDS)
    consent = {"type": "action", "time": T0, "command": "consent", "origin": "web", "ok": True}
    start, *rest = lines_of(path)
    for last, is_left_out in (([], False), ([consent | arguments], True)):
        path.write_text("".join(json.dumps(line) + "\n" for line in [start, consent, *rest, *last]))
        assert ("withdrawn" in str(cli("export", "--out", "t.csv").exception)) == is_left_out
    assert columns(exported("visits", "--include-withdrawn"), "ended") == [("withdrawn",)]


@pytest.mark.parametrize("out", ["t.csv", "r.html"])
async def test_a_record_that_is_pruned_during_an_export_costs_only_itself(monkeypatch, out):
    await record(RECORDS, whole_visit(None) + whole_visit("Bo", heard="Still here"))

    def find_and_prune(root, warn):
        found = find_records(root, warn)
        next(RECORDS.glob("anonymous/*.jsonl")).unlink()
        return found

    monkeypatch.setattr(selection, "find_records", find_and_prune)
    assert "deleted meanwhile" in cli("export", "--out", out).stderr
    assert "Still here" in Path(out).read_text("utf-8")


async def test_a_front_desk_s_days_hours_lengths_and_languages(monkeypatch):
    def visit(day, hour, seconds, *languages):
        start = started(None, time=calendar.timegm((2027, 1, day, hour, 30, 0)))
        turns = [turn(start.visit, language=language) for language in languages]
        return [start, *turns, events.VisitEnded(start.visit, "left", len(turns), seconds)]

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        on_the_tenth = visit(9, 23, 10) + visit(10, 1, 45, "ja-JP", "ja-JP", "en-US")
        on_the_eleventh = visit(11, 1, 700, "ja-JP")
        await record(RECORDS, visit(9, 1, 5) + on_the_tenth + on_the_eleventh + visit(11, 15, 5))
    time.tzset()
    days = ("--from", "2027-01-10", "--to", "2027-01-11")
    page = report(*days)
    assert re.findall(r'title="(\d+):00 to [^ ]+ ([1-9])"', page) == [("8", "1"), ("10", "2")]
    assert re.findall(r'<tr><th>([^<]*)</th><td class="number">([1-9])', page) == [
        *(("Under 30 s", "1"), ("30 s to 1 min", "1"), ("10 min or more", "1")),
        *(("ja-JP", "2"), ("Nobody spoke", "1"), ("en-US", "1")),
    ]
    assert exported("visits", *days)[0]["local_time"] == "2027-01-10 08:30:00"
    error = cli("export", "--out", "r.html", "--from", "2028-01-01").exception
    assert "2027-01-09 to 2027-01-12" in str(error)


@pytest.mark.slow
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("semicolons", [False, True])
async def test_the_documented_r_line_reads_every_row(locale, semicolons):
    texts = ["Den är blå.", "日本語 😀", 'a "quote", and\na line', "NA", "# it's"]
    turns = [turn("aa", number, heard=text) for number, text in enumerate(texts, 1)]
    await record(RECORDS, [started("007", visit="aa"), *turns])
    cli("export", "--out", "turns.csv", *["--semicolons"] * semicolons)
    page = (Path(__file__).parents[2] / "docs" / "exports.md").read_text("utf-8")
    program = re.search("```r\n(.*?)```", page, re.S)[1]
    program = program.replace("read.csv", "read.csv2" if semicolons else "read.csv")
    program += """
        stopifnot(turns$participant == "007", turns$gap == 1.2, length(turns$visit) == 5)
        for (text in turns$heard) cat(utf8ToInt(enc2utf8(text)), "\\n")"""
    Path("read.R").write_text(program)
    ran = subprocess.run(
        ["Rscript", "read.R"], env=os.environ | {"LC_ALL": locale}, capture_output=True, text=True
    )
    read = ["".join(chr(int(code)) for code in line.split()) for line in ran.stdout.splitlines()]
    assert (read, ran.stderr) == (texts, "")
