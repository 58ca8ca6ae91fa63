import asyncio
import contextlib
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from robot_controller import events
from robot_controller.config.settings import Settings
from robot_controller.records import restart
from robot_controller.records.restart import OperatorState, RestartFile
from tests.support.running import running, until
from tests.support.visits import cli, command, everything_in, publish

RECORDS = Path("records")
FRESH = OperatorState("automatic", "automatic", False, False, None, None)
IN_SESSION = replace(FRESH, by_appointment=True, cut_off="Ann")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(restart, "CLOSING_SECONDS", 60)


def status(state="idle", mode="automatic", microphone="automatic", language="en-US", **more):
    return events.StatusChanged(state, mode, microphone, language, **more)


def ann(state="listening", visit="aa", **more):
    return status(state, visit=visit, participant="Ann", by_appointment=True, **more)


def load(**settings):
    """What a controller would find if it started now, as after a kill."""
    return RestartFile(Settings.model_validate(settings), events.EventBus()).load()


@contextlib.asynccontextmanager
async def following(**settings):
    bus = events.EventBus()
    file = RestartFile(Settings.model_validate(settings), bus)
    file.load()
    async with running(file.run()):
        await asyncio.sleep(0)
        yield bus


async def after(*happenings, **settings):
    async with following(**settings) as bus:
        publish(bus, happenings)
    return load(**settings)


async def test_nothing_is_written_while_all_is_as_the_settings_say():
    assert await after(status(), status("listening", visit="aa")) is None
    assert not RECORDS.exists()
    assert await after(status("paused")) == replace(FRESH, paused=True)
    assert await after(status()) is None


async def test_it_is_on_the_disk_before_a_kill():
    async with following() as bus:
        publish(bus, [status(mode="approve", language="sv-SE"), ann("paused", microphone="open")])
        expected = OperatorState("approve", "closed", True, True, "Ann", "sv-SE")
        await until(lambda: load() == expected)


async def test_a_change_that_is_undone_while_it_is_written_does_not_outlast_the_stop(monkeypatch):
    go_on, writers = threading.Event(), []
    replacing, last_try = restart.replacing, restart.last_try

    def replacing_late(path):
        writers.append(threading.current_thread())
        go_on.wait()
        return replacing(path)

    monkeypatch.setattr(restart, "replacing", replacing_late)
    monkeypatch.setattr(restart, "last_try", lambda *write: go_on.set() or last_try(*write))
    async with following() as bus:
        publish(bus, [status("paused")])
        await until(lambda: writers)
        publish(bus, [status()])
    go_on.set()
    await asyncio.to_thread(writers[0].join)
    assert load() is None


@pytest.mark.parametrize(("reason", "cut_off"), [("shutdown", "Ann"), ("operator", None)])
async def test_only_a_visit_that_the_stop_ended_was_cut_off(reason, cut_off):
    ended = events.VisitEnded("aa", reason, 1, 1.0)
    found = await after(ann(), ended, ann(), status(by_appointment=True))
    assert found == replace(IN_SESSION, cut_off=cut_off)


async def test_it_names_them_through_a_second_restart_until_another_visit():
    await after(ann())
    assert await after(status(by_appointment=True, cut_off="Ann")) == IN_SESSION
    await after(status("consent", participant="Bo", by_appointment=True))
    assert b"Ann" not in everything_in(RECORDS) and b"Bo" not in everything_in(RECORDS)


async def test_a_visit_s_own_mode_and_language_go_with_it_but_the_operator_s_mode_stays():
    assert await after(ann(mode="manual", language="de-DE")) == IN_SESSION
    found = await after(ann(), command("aa", "mode", {"mode": "approve"}), ann(mode="approve"))
    assert found.mode == "approve"


async def test_settings_that_were_changed_since_take_effect():
    was = status("paused", "approve", language="sv-SE", by_appointment=True)
    await after(was, study={"require_consent": True})
    found = load(wizard={"mode": "manual"}, voice={"language": "de-DE"})
    assert found == replace(FRESH, mode="manual", paused=True)


async def test_each_robot_has_its_own():
    await after(status("paused"), robot={"host": "10.0.0.1"})
    assert load(robot={"host": "10.0.0.1"}).paused
    assert load(robot={"host": "10.0.0.2"}) is None
    assert load(robot={"host": "10.0.0.1", "realtime_port": 9001}) is None


async def test_in_the_terminal_it_outlasts_only_a_kill():
    async with following(robot={"api": "console"}) as bus:
        bus.publish(ann())
        await until(lambda: load(robot={"api": "console"}) == IN_SESSION)
    assert load(robot={"api": "console"}) is None


@pytest.mark.parametrize("content", [b"", b"\xff\0", b"[]", b'{"standing": {"mode": "loud"}}'])
async def test_a_damaged_file_pauses_the_robot_and_says_so(content):
    await after(ann())
    next(RECORDS.rglob("*.standing.json")).write_bytes(content)
    bus = events.EventBus()
    file = RestartFile(Settings(), bus)
    assert file.load() == replace(FRESH, paused=True)
    with bus.subscribe() as seen:
        async with running(file.run()):
            assert "damaged" in (await anext(seen)).text


@pytest.mark.parametrize("restarted", [False, True])
async def test_an_erased_id_is_not_written_again_until_they_come_back(restarted):
    if restarted:
        await after(ann())
    present = status(by_appointment=True, cut_off="Ann") if restarted else ann()
    async with following() as bus:
        bus.publish(present)
        await until(lambda: load() == IN_SESSION)
        assert "took their id out" in cli("erase", "--participant", "Ann").stdout
        bus.publish(replace(present, state="paused"))
        await until(lambda: load().paused)
        assert b"Ann" not in everything_in(RECORDS) and load().by_appointment
        bus.publish(ann(visit="bb"))
        await until(lambda: load() == IN_SESSION)


async def test_a_failing_disk_is_named_and_tried_again():
    RECORDS.write_text("in the way")
    async with following() as bus:
        bus.publish(status("paused"))
        with bus.subscribe() as seen:
            await until(lambda: any(isinstance(e, events.Notice) for e in seen.drain()))
        RECORDS.unlink()
        await until(load)
