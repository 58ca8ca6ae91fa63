"""The dialogue's six promises, over random sessions. `SEEDS=5000` runs that many."""

import csv
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from robot_controller import events
from robot_controller.cli import app
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.rehearsal import virtual_time
from tests.support.sounding import over_sockets
from tests.support.speech_server import speech_server
from tests.support.untidy import Session, marks, owners

SEEDS = int(os.environ.get("SEEDS", "60"))


@virtual_time
@pytest.mark.parametrize(
    "seed", sorted({*range(SEEDS), 319, 1382, 1472, 2955, 4082, 4580})
)  # these once failed
async def test_the_promises_hold(seed):
    await check(Session(seed), lives=2 if seed % 4 >= 2 else 1)


@pytest.mark.looptime(noop_cycles=2)
@pytest.mark.parametrize("seed", range(0, SEEDS // 5, 2))
async def test_they_hold_over_the_realtime_apis_socket(seed):
    async with SimulatedFurhat(seed=seed, remote_port=None, feed_port=None) as simulated:
        await check(Session(seed, simulated), lives=1)


@pytest.mark.looptime(noop_cycles=2)
@pytest.mark.parametrize("seed", range(0, SEEDS // 5, 2))
async def test_they_hold_with_a_voice_of_our_own(seed):
    async with (
        SimulatedFurhat(seed=seed, remote_port=None, feed_port=None) as simulated,
        speech_server() as server,
    ):
        voice = {"engine": "server", "base_url": server.url}
        await check(Session(seed + 1000, simulated, voice=voice), lives=1)


@over_sockets
@pytest.mark.parametrize("seed", range(0, SEEDS // 3, 2))
async def test_they_hold_with_a_speech_model(seed):
    speech = "item" if seed % 3 else "detector"
    await check(Session(seed, speech=speech), lives=2 if seed % 4 >= 2 else 1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, SEEDS // 30, 2))
async def test_they_hold_over_the_remote_apis_sockets_in_real_time(seed):
    async with SimulatedFurhat(seed=seed, feed_port=None) as simulated:
        await check(Session(seed, simulated), lives=1)


async def check(session, lives):
    try:
        await session.play(lives)
        every_word_is_kept_once_and_in_order(session)
        nothing_of_one_visitor_reaches_another(session)
        for run in session.runs:
            only_what_the_operator_chose_is_spoken(session, run)
            no_model_is_asked_without_consent_or_while_paused(run)
            only_what_happened_is_claimed(run)
        tools_run_once_and_with_leave(session)
        a_restart_undoes_nothing(session)
        assert session.listening_at_last
        assert session.summarised_at_last
    finally:
        print(session.settings, *session.story, sep="\n")


def exported(name):
    Path("settings.toml").write_text("")
    arguments = ["export", "--config", "settings.toml", "--out", name, "--include-withdrawn"]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    return Path(name).read_text("utf-8-sig")


def every_word_is_kept_once_and_in_order(session):
    if not session.recognised:
        return
    rows = list(csv.DictReader(exported("turns.csv").splitlines()))
    report = marks(exported("report.html"))
    for participant, words in session.recognised.items():
        kept = marks(" ".join(row["heard"] for row in rows if row["participant"] == participant))
        assert len(kept) == len(set(kept))
        assert [word for word in kept if word in words] == words
        assert [word for word in report if word in words] == words


def nothing_of_one_visitor_reaches_another(session):
    for run in session.runs:
        found = {}
        for call in run.scene.model.replies + run.scene.model.summaries:
            found.setdefault(call.request.visit, set()).update(owners(call.text))
        for event in run.scene.events:
            text = str(event.as_json(personal=True))
            participant = getattr(event, "participant", None)
            own = {int(participant[1:])} if participant else set()
            assert len(owners(text) | own) <= 1, event
            if visit := getattr(event, "visit", None):
                found.setdefault(visit, set()).update(owners(text) | own)
        assert all(len(each) <= 1 for each in found.values()), found
    for record in Path("records").rglob("*.jsonl"):
        assert len(owners(record.read_text())) <= 1


def only_what_the_operator_chose_is_spoken(session, run):
    chosen, proposed = set(session.chosen), ""
    handed = iter(run.scene.robot.handed)
    for event in run.scene.events:
        match event:
            case events.ReplyProposed(text=proposed):
                pass
            case events.CommandHandled(command="approve", ok=True, arguments={"text": None}):
                chosen.add(proposed)
    for text, status in handed:
        assert status.mode == "automatic" or any(text in each for each in chosen), text


def no_model_is_asked_without_consent_or_while_paused(run):
    for call in run.scene.model.replies + run.scene.model.summaries:
        assert call.status.state not in ("paused", "consent")
        assert call.status.visit == call.request.visit is not None


def only_what_happened_is_claimed(run):
    robot, scene = run.scene.robot, run.scene
    sounds = iter(" ".join(robot.did("sound")).split())
    assert all(word in sounds for each in scene.of(events.Speaking) for word in each.text.split())
    said = iter(" ".join(robot.did("said")).split())
    assert all(word in said for turn in scene.turns for word in turn.spoken.split())
    gestures = [c for c in scene.of(events.CommandHandled) if c.command == "gesture" and c.ok]
    assert len(gestures) == len(robot.did("gesture"))
    for turn in scene.turns:
        assert bool(turn.spoken) or turn.outcome in ("unanswered", "failed")
    for ended in scene.of(events.VisitEnded):
        numbers = [turn.turn for turn in scene.turns if turn.visit == ended.visit]
        assert numbers == list(range(1, ended.turns + 1))


def tools_run_once_and_with_leave(session):
    tickets = [ticket for ticket, _ in session.bookings]
    assert len(tickets) == len(set(tickets))
    everything = [event for run in session.runs for event in run.scene.events]
    called = [event for event in everything if isinstance(event, events.ToolCalled)]
    proposed = str([event.calls for event in everything if isinstance(event, events.ReplyProposed)])
    for ticket, status in session.bookings:
        assert sum(f'"{ticket}"' in call.arguments for call in called) == 1
        assert status.mode == "automatic" or f'"{ticket}"' in proposed


def a_restart_undoes_nothing(session):
    if len(session.runs) == 1:
        return
    before = session.runs[0].status_at_kill
    after = session.runs[1].scene.of(events.StatusChanged)[0]
    assert (after.state == "paused") == (before.state == "paused")
    assert after.microphone == {"open": "closed"}.get(before.microphone, before.microphone)
    assert after.mode == before.mode or "phases" in session.settings
    assert after.cut_off == (before.participant if before.visit else None)
    assert after.by_appointment or not before.by_appointment
