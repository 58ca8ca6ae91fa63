"""Every recognised word is in the exports once, and in order, whatever became of its turn."""

import json
import random
import re
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller import events
from robot_controller.memory.entries import Heard
from robot_controller.records.format import edited, edits_between
from tests.support.running import until
from tests.support.visits import (
    command,
    everything_in,
    exported,
    hearing,
    lines_of,
    publish,
    record,
    record_files,
    recording,
    report,
    started,
    status,
    told,
    turn,
)

RECORDS = Path("records")


def heard_and_outcomes():
    return [(row["heard"], row["outcome"]) for row in exported()]


async def test_half_a_sentence_is_on_the_disk_at_once_and_is_an_unanswered_row():
    first, id = hearing("aa", "Hello there")
    answered = turn("aa", heard="Hello there", gap=0, heard_entries=(id,))
    second, _ = hearing("aa", "I was going to")
    async with recording(RECORDS) as bus:
        place = status("aa", language="en-GB", position=events.Position("warm-up", question=2))
        publish(bus, [started(visit="aa"), place, *first, answered, *second[:3]])
        await until(lambda: b"going" in everything_in(RECORDS))
        assert heard_and_outcomes() == [("Hello there", "spoken"), ("i was going", "unanswered")]
    row = exported()[1]
    assert [row[c] for c in ("turn", "language", "phase", "question")] == [
        "",
        "en-GB",
        "warm-up",
        "2",
    ]
    assert told(report())[-1] == ("Visitor", "i was going unanswered")


async def test_withdrawn_words_are_in_no_row_and_typing_does_not_settle_speech():
    typed = [events.TimelineChanged("aa", Heard("Typed", at=0)), command("aa", "hear")]
    partials = [events.Hearing("aa", text) for text in ("an echo", "", "spoken")]
    await record(RECORDS, [started(visit="aa"), *partials, *typed])
    assert sorted(heard for heard, _ in heard_and_outcomes()) == ["Typed", "spoken"]


@pytest.mark.parametrize("flickers", [False, True])
async def test_a_monologue_stays_whole_in_room_that_grows_with_its_words(flickers):
    words = [f"word{number}" for number in range(1000)]
    partials = [
        events.Hearing("aa", " ".join(["twenty five" if flickers and n % 2 else "25", *words[:n]]))
        for n in range(0, 1001, 4 if flickers else 1)
        for n in ([n, n + 1] if flickers else [n])
    ]
    await record(RECORDS, [started(visit="aa"), *partials])
    assert heard_and_outcomes() == [(partials[-1].text, "unanswered")]
    assert record_files(RECORDS)[0].stat().st_size < 120_000


@given(st.lists(st.lists(st.sampled_from(["a ", "bb ", " ", "日本語" * 9, "\n"])).map("".join)))
def test_edits_give_back_each_partial(partials):
    for old, new in zip(["", *partials], partials, strict=False):
        assert edited(old, edits_between(old, new)) == new


def conversation(chance, visit, names_entries):
    """Random events, and after each the words that the exports should hold."""
    clock, said, waiting, number = time.time(), [], [], 0
    yield started(visit, visit=visit, time=clock), []
    for _ in range(chance.randint(1, 12)):
        clock += 2
        if chance.random() < 0.6:
            words = chance.choices(["yes", "no", "yes no"], k=chance.randint(1, 2))
            speech, id = hearing(visit, text := " ".join(words), time=clock)
            for event in speech if names_entries else speech[-2:-1]:
                yield event, said + (getattr(event, "text", "") or text).split()
            said = said + text.split()
            waiting.append((id, text, clock))
            continue
        # The first release could drop the earlier ones.
        taken = waiting[0 if names_entries else chance.randint(0, len(waiting)) :]
        waiting, number = [], number + 1
        ids = tuple(id for id, _, _ in taken) if names_entries else ()
        heard, ended = " ".join(t for _, t, _ in taken), taken[-1][2] - 0.7 if taken else clock - 1
        yield turn(visit, number, heard, heard_entries=ids, speech_ended=ended, time=clock), said


@pytest.mark.parametrize("names_entries", [True, False], ids=["today", "first release"])
async def test_wherever_a_visit_is_cut_each_word_is_there_once_and_in_order(names_entries):
    expected, happenings = {}, []
    for seed in range(150):
        chance = random.Random(seed)
        steps = list(conversation(chance, f"v{seed}", names_entries))
        steps = steps[: chance.randint(1, len(steps))]
        happenings += [event for event, _ in steps]
        expected[f"v{seed}"] = steps[-1][1]
    await record(RECORDS, happenings)
    rows = exported()
    sections = dict(re.findall(r"<h3>(\w+) (.*?)</section>", report(), re.S))
    assert sum(row["outcome"] == "unanswered" for row in rows) > 100
    for visit, words in expected.items():
        theirs = [row for row in rows if row["participant"] == visit]
        assert " ".join(row["heard"] for row in theirs).split() == words, visit
        seconds = [float(row["seconds"]) for row in theirs]
        assert seconds == sorted(seconds), visit
        shown = " ".join(what for who, what in told(sections[visit]) if who == "Visitor")
        assert shown.replace("unanswered", "").split() == words, visit


def test_the_first_release_s_sample_cut_before_its_last_turn(sample):
    [path] = record_files(RECORDS)
    lines = lines_of(path)
    cut = next(place for place, line in enumerate(lines) if line["type"] == "proposal")
    path.write_text("".join(json.dumps(line) + "\n" for line in lines[:cut]))
    assert heard_and_outcomes() == [("What is this?", "spoken"), ("Och den här?", "unanswered")]
