"""A study that release 0.1.0 recorded against its simulator, and that ended with a kill.

The files in first_release/ must never be regenerated. Only the folder's own path was shortened.
"""

import asyncio
import shutil
from pathlib import Path

import pytest

from tests.support.model_server import INSTANT, ModelServer
from tests.support.visits import cli, everything_in, exported, report, told

RECORDS = Path("records")


@pytest.fixture(autouse=True)
def study():
    shutil.copytree(Path(__file__).with_name("first_release"), RECORDS)


def test_every_word_and_decision_is_exported():
    rows = [row for row in exported() if row["heard"]]
    assert [
        (row["participant"], row["heard"], row["outcome"], row["decision"]) for row in rows
    ] == [
        ("007", "What colour is this?", "spoken", ""),
        ("007", "And what about this one?", "spoken", ""),
        ("007", "Tell me a joke", "spoken", "edited"),
        ("007", "Another please", "spoken", "accepted"),
        ("007", "One more", "unanswered", "discarded"),
        ("007", "Anyone there", "unanswered", ""),
        ("007", "Hello again", "spoken", ""),
        ("007", "Thank you", "spoken", ""),
        ("P3", "First words", "spoken", ""),
        ("P5", "Fine so far", "spoken", ""),
        ("P5", "Please hang now", "unanswered", ""),
    ]
    said = [what for who, what in told(report()) if who == "Visitor"]
    assert all(text.startswith(row["heard"]) for text, row in zip(said, rows, strict=True))


def test_each_visit_s_end_is_known():
    visits = exported("visits", "--include-withdrawn")
    assert [(visit["participant"], visit["ended"]) for visit in visits] == [
        ("007", "operator"),
        ("Zoë", "withdrawn"),
        ("P3", "operator"),
        ("", "operator"),
        ("P5", "unfinished"),
    ]


async def test_a_replay_is_given_what_the_robot_had(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # The command runs in a thread here.
    async with ModelServer(INSTANT) as server:
        await asyncio.to_thread(cli, "replay", "--participant", "007", "--base-url", server.url)
    first, second, *_, last = replies = [call for call in server.calls if not call.is_summary]
    assert len(replies) == 8 and len(first.pictures) == 1
    for given in ("It is raining", "Be brief", "Lamps of 1900"):
        assert given in second.text and given not in first.text
    assert "An edited joke." in last.text


def test_erasing_leaves_only_the_passer_by():
    for participant in ("007", "Zoë", "P3", "P5"):
        assert cli("erase", "--participant", participant).exit_code == 0
    assert everything_in(RECORDS / "participants") == b".lock"
    assert [visit["participant"] for visit in exported("visits")] == [""]
