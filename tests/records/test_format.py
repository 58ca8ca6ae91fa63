"""The sample in version_1/ was written by release 0.1.0, and must never be regenerated."""

import json
import shutil
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller import events
from robot_controller.attachments.base import Document, Page
from robot_controller.content import Message
from robot_controller.memory import entries
from robot_controller.records import format as stored
from robot_controller.records.line_maker import ENTRY_KINDS
from robot_controller.records.reading import RecordError, find_records
from tests.support.visits import (
    SAMPLE,
    called,
    command,
    frame,
    lines_of,
    picture,
    record,
    record_files,
    started,
    turn,
)

EVERY_TYPE = stored.LINE_TYPES.values()
T0 = 1_800_000_000.0


def sample_events():
    visit = "12e345678901"
    leaflet = Document("leaflet.pdf", "pdf", (Page(1, ("Lamps of 1900", picture("gold"))),))

    def status(second, state, mode="automatic", language="en-GB"):
        return events.StatusChanged(
            state, mode, "automatic", language, visit, gestures=("Nod",), time=T0 + second
        )

    def changed(second, entry, *replaces):
        return events.TimelineChanged(visit, entry, replaces, time=T0 + second)

    settings = {"model": {"name": "gpt-6-luna"}, "memory": {"strategy": "summarise"}}
    prompt = (Message("system", ("You are a friendly robot.",)),)
    return [
        events.HealthChanged("broker", False, "It cannot be reached.", time=T0 - 60),
        started("007", "sees", visit, settings, time=T0),
        status(0, "listening"),
        changed(0.1, frame("red", 0.1, id=1)),
        changed(3.7, entries.Heard("What is this?", at=3.7, id=2)),
        called(visit, 300, outcome="cancelled", time=T0 + 3.8),
        events.Speaking(visit, "A red card.", time=T0 + 3.9),
        called(visit, time=T0 + 4),
        changed(5, entries.Said("A red card.", at=4.2, id=3)),
        turn(visit, 1, "What is this?", "A red card.", speech_ended=T0 + 3, time=T0 + 5,
             saw=(1, 2), prompt=prompt, requests=2),
        events.HealthChanged("broker", True, time=T0 + 5.5),
        command(visit, "marker", {"text": "laughed"}, time=T0 + 6),
        command(visit, "mode", {"mode": "approve"}, time=T0 + 7),
        status(7, "listening", "approve", "sv-SE"),
        changed(8, frame("blue", 8.0, id=4)),
        changed(9, entries.SceneNote("Someone holds a red card.", at=0.1, id=5), 1),
        changed(10, entries.Attachment(leaflet, at=10.0, id=6)),
        events.Notice("It is too long to show whole.", "leaflet.pdf", visit, time=T0 + 10),
        changed(12.7, entries.Heard("Och den här?", at=12.7, id=7)),
        called(visit, time=T0 + 13),
        events.ReplyProposed(visit, 41, "Den är grön.", time=T0 + 13),
        command(visit, "approve", {"text": "Den är blå.", "proposal": 41}, time=T0 + 15),
        changed(17, entries.Said("Den är blå.", at=15.3, id=8)),
        turn(visit, 2, "Och den här?", "Den är blå.", 3.3, generated="Den är grön.",
             language="sv-SE", speech_ended=T0 + 12, time=T0 + 17, saw=(5, 2, 3, 4, 6, 7)),
        changed(18, None, 6),
        events.VisitEnded(visit, "limit", 2, 20.0, time=T0 + 20),
        called(visit, 70, "summary", "cancelled", time=T0 + 20.1),
    ]  # fmt: skip


def test_the_sample_is_read_in_full():
    warnings = []
    [visit] = find_records(SAMPLE, warnings.append)
    lines = list(visit.lines(*EVERY_TYPE))
    assert (visit.name, visit.participant) == ("20270115T080000Z-12e345678901", "007")
    assert len(lines) == len(lines_of(visit.path)) and not warnings
    second = list(visit.lines(stored.Turn))[1]
    assert (second.spoken, second.stages.first_sound) == ("Den är blå.", 3.3)
    assert visit.picture(next(visit.lines(stored.Entry)).picture).width == 64


async def test_today_s_records_still_say_all_that_the_sample_does(tmp_path):
    await record(tmp_path, sample_events(), frames=True)
    [new], [old] = record_files(tmp_path), record_files(SAMPLE)
    assert new.relative_to(tmp_path) == old.relative_to(SAMPLE)
    varies = {"release", "at", "picture", "small", "pages"}
    known = {line["type"] for line in lines_of(old)}
    today = [line for line in lines_of(new) if line["type"] in known]
    for now, then in zip(today, lines_of(old), strict=True):
        assert now.keys() >= then.keys()
        assert all(now[key] == then[key] for key in then.keys() - varies)


def test_every_kind_of_entry_has_a_stored_name():
    assert set(ENTRY_KINDS) == set(get_args(entries.Entry))


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "records")
    return record_files(tmp_path)[0]


def turns_in(path, warnings):
    visits = find_records(path.parent, warnings.append)
    return [line.turn for visit in visits for line in visit.lines(stored.Turn)]


def test_a_record_cut_anywhere_gives_the_turns_before_the_cut(copy):
    whole = copy.read_bytes()
    for cut in range(whole.index(b"\n"), len(whole), 7):
        copy.write_bytes(whole[:cut])
        finished = whole[: cut + 1].split(b"\n")[:-1]
        warnings = []
        assert len(turns_in(copy, warnings)) == sum(b'"type":"turn"' in each for each in finished)
        assert not warnings


def test_a_later_release_may_add_lines_and_keys(copy):
    lines = [line | {"new": 1} for line in lines_of(copy)]
    lines.insert(3, {"type": "gaze", "time": T0})
    copy.write_text("".join(json.dumps(line) + "\n" for line in lines))
    warnings = []
    assert turns_in(copy, warnings) == [1, 2] and not warnings


def test_a_record_saved_by_notepad_reads_the_same(copy):
    copy.write_bytes(b"\xef\xbb\xbf" + copy.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    warnings = []
    assert turns_in(copy, warnings) == [1, 2] and not warnings


@pytest.mark.parametrize(
    ("good", "bad"),
    [(b'"turn":1,', b'"turn":"one",'), (b'"turn":1,', b"\xff\0"), (b"1800000003.0", b"1e99")],
)
def test_damage_is_named_and_costs_only_its_line(copy, good, bad):
    copy.write_bytes(copy.read_bytes().replace(good, bad))
    warnings = []
    assert turns_in(copy, warnings) == [2]
    assert "line 12 is damaged" in warnings[0]


def test_a_newer_version_is_refused(copy):
    copy.write_bytes(copy.read_bytes().replace(b'"version":1', b'"version":2'))
    with pytest.raises(RecordError, match="Upgrade"):
        turns_in(copy, [])


def test_a_copied_record_counts_once_and_other_files_not_at_all(copy):
    (copy.parent / "a copy.jsonl").write_bytes(copy.read_bytes()[:2500])
    (copy.parent / "eye tracker.jsonl").write_text('{"x": 1}\n')
    warnings = []
    assert turns_in(copy, warnings) == [1, 2]
    assert len(warnings) == 1 and "counted once" in warnings[0]


@given(st.text(st.characters()))
def test_any_text_stays_on_one_line_of_utf_8(text):
    line = stored.encode(stored.Instructions(time=0, text=text))
    assert len(line.splitlines()) == 1
    assert json.loads(line.decode())["text"] == text.encode(errors="replace").decode()
