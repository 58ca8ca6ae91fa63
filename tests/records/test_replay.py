import asyncio
import time
from pathlib import Path

import pytest

from robot_controller.attachments.base import Document, Page
from robot_controller.concurrency import now
from robot_controller.errors import UsageError
from robot_controller.events import TimelineChanged
from robot_controller.memory.entries import Attachment
from tests.support.model_server import INSTANT, ModelServer
from tests.support.visits import (
    SAMPLE,
    cli,
    everything_in,
    frame,
    read_csv,
    record,
    started,
    turn,
    whole_visit,
)

RECORDS = Path("records")
RED, SMALL_RED, BLUE = "ea0c64165b1f5cd9d39d", "72c0d17f05b1d8a4bb50", "f9af4c7d2bba9a8820a4"


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # The command runs in a thread here.
    monkeypatch.setenv("COLUMNS", "200")
    async with ModelServer(INSTANT, reply=lambda call: f"New **answer** {call.number}.") as server:
        yield server


async def replay(server, *arguments):
    return await asyncio.to_thread(cli, "replay", "--base-url", server.url, *arguments)


def kept(picture):
    return next(SAMPLE.rglob(f"{picture}.jpg")).read_bytes()


async def test_each_turn_gets_what_it_had_then_and_nothing_later(sample, server):
    before = everything_in(RECORDS)
    result = await replay(server, "12e345678901", "--model", "other", "--out", "r.csv")
    first, second = server.calls
    assert first.body["model"] == "other"
    assert first.pictures == [kept(RED)] and "Lamps" not in first.text
    assert kept(BLUE) in second.pictures and "Lamps of 1900" in second.text
    assert "A red card." in second.text and "New" not in second.text and "blå" not in second.text
    assert "Speak English" in first.text and "Speak Swedish" in second.text
    assert any("A red card." in row and "New answer 0." in row for row in result.stdout.split("\n"))
    row = read_csv("r.csv")[1]
    assert (row["recorded_text"], row["replayed_text"]) == ("Den är blå.", "New answer 1.")
    assert row["recorded_note"] == "the operator's words"
    assert row["recorded_first_sentence"] == "0.7" and float(row["replayed_first_sentence"]) > 0
    assert everything_in(RECORDS) == before


async def test_own_answers_take_the_place_of_the_recorded_ones(sample, server):
    await replay(server, "--own-answers", "--out", "r.html")
    assert "New answer 0." in server.calls[1].text and "A red card." not in server.calls[1].text
    assert "New answer 1." in Path("r.html").read_text("utf-8")


async def test_flags_beat_the_condition_which_is_the_visit_s_own_unless_named(sample, server):
    Path("s.toml").write_text(
        '[conditions.sees]\npersona.text = "Be a pirate."\n'
        '[conditions.blind]\npersona.text = "Be a poet."\nmemory.strategy = "none"\n'
    )
    Path("p.txt").write_text("Be a cook.")
    for flags, persona, pictures in [
        ([], "pirate", 1),
        (["--condition", "blind"], "poet", 0),
        (["--condition", "blind", "--persona", "p.txt", "--strategy", "latest"], "cook", 1),
    ]:
        server.calls.clear()
        await replay(server, "--config", "s.toml", *flags)
        assert f"Be a {persona}." in server.calls[0].text
        assert len(server.calls[0].pictures) == pictures


async def test_old_frames_are_summarised_anew(sample, server):
    Path("s.toml").write_text("[memory]\nsummarise_at = 2")
    await replay(server, "--config", "s.toml")
    _, summary, second = server.calls
    assert summary.is_summary and summary.pictures == [kept(SMALL_RED)]
    assert "You saw (1): New" in second.text and "Someone holds" not in second.text


async def test_a_frame_that_came_while_the_robot_spoke_has_the_effect_that_it_had(server):
    began, at = time.time(), now()
    earlier, held_up, late = frame("red", at + 1), frame("green", at + 9), frame("blue", at + 12)
    shown = [TimelineChanged("aa", entry) for entry in (earlier, held_up, late)]
    await record(
        RECORDS,
        [
            started(visit="aa", time=began),
            *shown,
            turn("aa", 1, speech_ended=began + 10, saw=(earlier.id, held_up.id)),
            turn("aa", 2, speech_ended=began + 20, saw=(held_up.id, late.id)),
        ],
        frames=True,
    )
    Path("s.toml").write_text("[memory]\nsummarise_at = 3")
    await replay(server, "--config", "s.toml")
    first, summary, second = server.calls
    assert first.pictures[-1] == held_up.keyframe.full.jpeg
    assert summary.pictures == [earlier.keyframe.small.jpeg]
    assert second.pictures == [held_up.keyframe.small.jpeg, late.keyframe.full.jpeg]


async def test_the_summary_model_takes_its_server_and_key_from_the_settings_model(sample, server):
    async with ModelServer(INSTANT, api_key="secret-of-the-study") as own:
        Path("s.toml").write_text(
            f'model = {{ base_url = "{own.url}", api_key = "secret-of-the-study" }}\n'
            'summary_model.name = "small"\nmemory.summarise_at = 2'
        )
        assert (await replay(server, "--config", "s.toml")).exit_code == 0
    assert {(call.is_summary, call.body["model"]) for call in own.calls} == {(True, "small")}
    assert server.calls and not any("secret" in str(dict(call.headers)) for call in server.calls)


async def test_a_record_without_frames_says_so_and_runs_blind(server):
    await record(RECORDS, whole_visit())
    result = await replay(server)
    assert "has no frames" in result.stderr and result.exit_code == 0
    assert [call.pictures for call in server.calls] == [[]]


async def test_a_damaged_frame_is_not_replaced_by_an_older_one(sample, server):
    next(RECORDS.rglob(f"{BLUE}.jpg")).write_bytes(b"\xff\xd8")
    assert "1 of 2 frames are missing" in (await replay(server)).stderr
    assert "You cannot see" in server.calls[1].text


async def test_a_record_without_text_says_so(server):
    await record(RECORDS, whole_visit(None))
    assert "has no text" in str((await replay(server)).exception)
    assert not server.calls


async def test_a_failed_turn_is_shown_and_a_bad_key_stops_it(sample, server):
    server.fail("blocked_prompt", times=1)
    result = await replay(server)
    assert "refused" in result.stdout and "New answer" in result.stdout
    server.fail("bad_key")
    assert "key" in str((await replay(server, "--out", "r.csv")).exception)
    assert not Path("r.csv").exists()


async def test_a_visit_with_a_local_model_does_not_go_to_the_default_server():
    local = {"model": {"base_url": "http://127.0.0.1:11434/v1"}}
    await record(RECORDS, whole_visit(settings=local))
    assert "Choose a server" in str(cli("replay").exception)


async def test_an_unclear_choice_lists_the_visits(sample):
    await record(RECORDS, whole_visit("Ann"))
    for arguments in ([], ["nonsense"]):
        error = cli("replay", *arguments).exception
        assert isinstance(error, UsageError)
        assert "12e345678901  007  sees" in str(error) and "Ann" in str(error)
    assert "memory.strategy" in str(cli("replay", "12e345678901", "--strategy", "all").exception)


async def test_a_phase_s_file_goes_when_it_went(server):
    began, menu = time.time(), Document("menu.txt", "text", (Page(1, ("Soup of the day",)),))
    shown = Attachment(menu, at=now())
    await record(
        RECORDS,
        [
            started(visit="aa", time=began),
            TimelineChanged("aa", shown),
            turn("aa", 1, speech_ended=began + 10, saw=(shown.id,)),
            TimelineChanged("aa", None, (shown.id,), time=began + 15),
            turn("aa", 2, speech_ended=began + 20),
        ],
    )
    await replay(server)
    assert ["Soup" in call.text for call in server.calls] == [True, False]


async def test_a_long_file_s_page_is_found_by_meaning(server, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    server.embed = lambda text: [1, 0] if "Klo" in text or "Restrooms" in text else [0, 1]
    texts = [f"Hall {number}. " + "It shows many old lamps. " * 60 for number in range(40)]
    texts[31] = "Restrooms are downstairs. " * 60
    guide = Document("guide.txt", "text", tuple(Page(n, (t,)) for n, t in enumerate(texts, 1)))
    known = TimelineChanged("aa", Attachment(guide, at=now() - 1))
    asked = turn("aa", heard="Wo ist das Klo?", saw=(known.entry.id,))
    await record(RECORDS, [started(visit="aa"), known, asked])
    for search, is_found in (("words", False), ("server", True)):
        Path("s.toml").write_text(f'[attachments]\nsearch = "{search}"\nembedding_model = "m"')
        assert (await replay(server, "--config", "s.toml")).exit_code == 0
        assert ("Restrooms are downstairs. " * 9 in server.calls[-1].text) == is_found
