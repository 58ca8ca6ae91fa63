import asyncio
import contextlib
import errno
import os
import re
import stat
import threading
import time
from pathlib import Path

import pytest

from robot_controller import events
from robot_controller.content import Message
from robot_controller.memory.entries import Heard
from robot_controller.records import record_file, store
from robot_controller.records.erasure import erase
from robot_controller.records.folder import Folder
from robot_controller.records.reading import RecordError
from robot_controller.records.recorder import Recorder
from tests.support.running import running, until
from tests.support.visits import (
    RecordSettings,
    called,
    cli,
    command,
    everything_in,
    frame,
    lines_of,
    publish,
    record,
    record_files,
    recording,
    started,
    status,
    turn,
    whole_visit,
)

AWKWARD_IDS = ["../x", "..", "/", "P 01", "P_01", "007", "7", "Zoë", "Zoe\u0308", "CON", "p1", "P1",
               "a:b\\c", "李" * 200]  # fmt: skip


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "records"


class Disk:
    """Stands between the recorder and its files. `room` is in bytes."""

    def __init__(self):
        self.room = float("inf")
        self.refusals = 0
        self.moving = threading.Event()
        self.moving.set()

    def open(self, *arguments, **options):
        self.moving.wait()
        file = open(*arguments, **options)  # noqa: SIM115
        write = file.write

        def write_what_fits(data):
            if len(data) > self.room:
                write(data[: self.room])
                self.room = 0
                self.refusals += 1
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file.name)
            self.room -= len(data)
            return write(data)

        file.write = write_what_fits
        return file


@pytest.fixture
def disk(monkeypatch):
    disk = Disk()
    monkeypatch.setattr(record_file, "open", disk.open, raising=False)
    monkeypatch.setattr(store, "RETRY_SECONDS", 0.01)
    yield disk
    disk.moving.set()


def is_failing(bus):
    return "records" in bus.health and not bus.health["records"].ok


def size_of(folder):
    with contextlib.suppress(FileNotFoundError):
        return sum(path.stat().st_size for path in folder.rglob("*.j*"))
    return float("inf")


def holds(folder, text):
    return lambda: any(text.encode() in path.read_bytes() for path in record_files(folder))


def talkative(participant):
    start = started(participant, variables={"name": "SAID"})
    visit = start.visit
    return [
        start,
        events.StatusChanged(
            "listening", "approve", "open", "en", visit, participant, None, "SAID"
        ),
        events.Hearing(visit, "SAID"),
        events.TimelineChanged(visit, Heard("SAID", at=0)),
        events.TimelineChanged(visit, frame("red")),
        events.ReplyProposed(visit, 1, "SAID", ("SAID",)),
        events.Speaking(visit, "SAID"),
        events.Notice("Too long.", "SAID", visit),
        events.ToolCalled(visit, "book", True, 0.1, "SAID", "SAID"),
        status(visit, position=events.Position("warm-up"), question="SAID"),
        command(visit, "marker", {"text": "SAID"}),
        command(visit, "say", {"text": "SAID"}, error="SAID"),
        turn(
            visit,
            heard="SAID SAID",
            spoken="SAID",
            prompt=(Message("system", ("SAID",)),),
            say_id="SAID",
            situation=("SAID",),
            background="SAID",
            pages={"SAID": (1,)},
        ),
    ]


@pytest.mark.parametrize(
    ("participant", "settings", "text", "pictures"),
    [
        (None, {}, False, 0),
        (None, {"frames": True}, False, 0),
        (None, {"text": "everyone", "frames": True}, True, 2),
        ("P01", {}, True, 0),
        ("P01", {"frames": True}, True, 2),
        ("P01", {"text": "nobody", "frames": True}, False, 0),
    ],
)
async def test_what_is_kept(folder, participant, settings, text, pictures):
    await record(folder, talkative(participant), **settings)
    assert (b"SAID" in everything_in(folder)) == text
    assert len(list(folder.rglob("*.jpg"))) == pictures
    [path] = record_files(folder)
    assert lines_of(path)[0]["settings"]["model"]["name"] == "gpt-6-luna"
    [kept] = lines_of(path, "turn")
    assert (kept["heard_words"], kept["stages"]["first_sound"]) == (2, 1.2)


async def test_nothing_is_written_when_disabled(folder):
    await record(folder, whole_visit(), enabled=False)
    assert not folder.exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
async def test_everything_is_private(folder):
    await record(folder, whole_visit() + whole_visit(None), frames=True)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in [folder, *folder.rglob("*")]} == {
        0
    }


async def test_ids_are_kept_exactly_and_neither_escape_nor_collide(tmp_path, folder):
    await record(folder, [event for each in AWKWARD_IDS for event in whole_visit(each)])
    paths = record_files(tmp_path)
    assert {lines_of(path)[0]["participant"] for path in paths} == set(AWKWARD_IDS)
    assert {path.parent.parent for path in paths} == {folder / "participants"}
    assert len({path.parent.name.lower() for path in paths}) == len(AWKWARD_IDS)


async def test_nothing_of_one_visit_lands_in_another(folder):
    first, second = started("Ann", visit="aa"), started("Bo", visit="bb")
    await record(
        folder,
        [
            first,
            events.StatusChanged(
                "listening", "automatic", "open", "en", "aa", "Ann", None, "Ann's"
            ),
            command("aa", "new_visit", {"participant": "Bo"}, error="Bo has no condition."),
            events.StatusChanged("consent", "automatic", "open", "en", None, "Bo"),
            events.VisitEnded("aa", "operator", 0, 1.0),
            events.Speaking(None, "Between visits"),
            second,
            called("aa", 111),
            called("unknown", 333),
            called("bb", 222),
        ],
    )
    ann, bo = record_files(folder)
    assert [line["tokens"]["prompt"] for line in lines_of(ann, "call")] == [111]
    assert [line["tokens"]["prompt"] for line in lines_of(bo, "call")] == [222]
    assert b"Bo" not in ann.read_bytes() and b"Ann" not in bo.read_bytes()
    assert b"Between" not in everything_in(folder)


async def test_what_belongs_to_no_visit_or_to_the_last_is_not_in_this_one(folder):
    def strays():
        return [
            status(None, steering="STRAY", cut_off="STRAY", language="STRAY"),
            status("aa", steering="STRAY"),
            status("bb", participant="Cy", steering="STRAY"),
            events.Speaking(None, "STRAY"),
            events.Notice("STRAY is too long.", "STRAY.pdf"),
            command(None, "say", {"text": "STRAY"}),
            called(None, outcome="STRAY"),
        ]

    for last in strays():
        ann, bo = whole_visit("Ann", visit="aa"), whole_visit("Bo", visit="bb")
        await record(folder / str(id(last)), [*ann, *strays(), last, bo[0], *strays(), *bo[1:]])
    assert len(record_files(folder)) == 14 and b"STRAY" not in everything_in(folder)


async def test_a_fault_from_before_the_recorder_started_is_recorded(folder):
    bus = events.EventBus()
    bus.report("camera", False, "Unplugged.")
    async with recording(folder, bus):
        publish(bus, whole_visit())
    standing = lines_of(record_files(folder)[0], "health")[0]
    assert (standing["component"], standing["ok"]) == ("camera", False)


async def test_a_record_grows_no_faster_than_its_visit(folder):
    history = [Message("system", ("Be kind.",))]
    happenings = [started(visit="aa")]
    for number in range(100):
        history.append(Message("user", ("words " * 20,)))
        happenings.append(turn("aa", number, prompt=tuple(history)))
    await record(folder, happenings)
    [path] = record_files(folder)
    assert len(lines_of(path, "instructions")) == 1 and b"words words" not in path.read_bytes()


async def test_a_finished_turn_is_on_the_disk_at_once(folder):
    async with recording(folder) as bus:
        publish(bus, [started(visit="aa"), turn("aa", heard="Already here")])
        await until(holds(folder, "Already here"))


async def test_the_last_events_are_written_on_cancellation(folder, monkeypatch, no_leaked_tasks):
    monkeypatch.setattr(store, "CLOSING_SECONDS", 60)
    bus = events.EventBus()
    async with running(Recorder(RecordSettings(dir=folder), bus).run()):
        await asyncio.sleep(0)
        publish(bus, whole_visit())
    assert lines_of(record_files(folder)[0], "end")[0]["reason"] == "operator"


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.9])
async def test_a_full_disk_is_reported_once_and_loses_nothing(tmp_path, folder, disk, share):
    await record(tmp_path / "trial", whole_visit("Ann"), frames=True)
    disk.room = int(share * size_of(tmp_path / "trial"))
    async with recording(folder, frames=True) as bus:
        with bus.subscribe() as seen:
            publish(bus, whole_visit("Ann"))
            await until(lambda: is_failing(bus))
            publish(bus, whole_visit("Bo"))
            await until(lambda: disk.refusals > 4)
            disk.room = float("inf")
            await until(lambda: not is_failing(bus))
            [fault] = [e for e in seen.drain() if isinstance(e, events.HealthChanged) and not e.ok]
    assert "No space" in fault.detail and "Ann" not in fault.detail
    for path in record_files(folder):
        kinds = [line["type"] for line in lines_of(path) if line["type"] != "health"]
        assert kinds == ["start", "entry", "call", "turn", "end"]
    red = frame("red").keyframe
    kept = sorted(path.read_bytes() for path in folder.rglob("*.jpg"))
    assert kept == sorted([red.full.jpeg, red.small.jpeg] * 2)


async def test_what_waits_is_bounded_and_the_loss_is_recorded(folder, disk, monkeypatch):
    monkeypatch.setattr(store, "MAX_WAITING_BYTES", 20_000)
    monkeypatch.setattr(store, "MAX_ANONYMOUS_WAITING_BYTES", 20_000)
    disk.room = 0
    with pytest.RaisesGroup(pytest.RaisesExc(RecordError, match="lack what was lost")):
        async with recording(folder) as bus:
            publish(bus, [event for _ in range(50) for event in whole_visit(None)])
            publish(bus, [started(visit="aa"), *(turn("aa", number) for number in range(100))])
            publish(bus, [events.VisitEnded("aa", "withdrawn", 100, 9.0)])
            await until(lambda: is_failing(bus))
            disk.room = float("inf")
    [path] = record_files(folder / "participants")
    kept = [line["turn"] for line in lines_of(path, "turn")]
    assert 20 < len(kept) < 100 and kept == list(range(len(kept)))
    assert lines_of(path, "lost")[0]["count"] == 100 - len(kept)
    assert lines_of(path, "end")[0]["reason"] == "withdrawn"
    assert len(record_files(folder / "anonymous")) < 10


async def test_a_folder_that_cannot_be_made_is_reported_before_any_visit(folder, disk):
    folder.write_text("in the way")
    async with recording(folder) as bus:
        await until(lambda: is_failing(bus))
        publish(bus, whole_visit())
        await asyncio.sleep(0)
        folder.unlink()
    assert len(lines_of(record_files(folder)[0], "turn")) == 1


async def test_a_disk_that_goes_away_is_not_taken_for_an_erasure(tmp_path, folder, disk):
    async with recording(folder) as bus:
        publish(bus, [started(visit="aa"), turn("aa", 1, heard="First")])
        await until(holds(folder, "First"))
        with Folder(folder).locked():
            folder.rename(tmp_path / "away")
        bus.publish(turn("aa", 2))
        await until(lambda: is_failing(bus))
        (tmp_path / "away").rename(folder)
    assert len(lines_of(record_files(folder)[0], "turn")) == 2


@pytest.mark.parametrize("mount_point", [False, True])
async def test_visits_that_start_while_the_disk_is_away_wait_for_it(folder, disk, mount_point):
    away = folder.with_name("away")
    async with recording(folder, frames=True) as bus:
        await until(lambda: "records" in bus.health)
        folder.rename(away)
        if mount_point:
            folder.mkdir()
        publish(
            bus, [*whole_visit("Ann"), *whole_visit(None), started("Bo", visit="bb"), turn("bb")]
        )
        await until(lambda: is_failing(bus))
        with pytest.raises(OSError, match="has gone"):
            Folder(folder).make(Folder(folder).participants)
        assert everything_in(folder) == b""
        if mount_point:
            folder.rmdir()
        away.rename(folder)
        bus.publish(turn("bb", 2))
    assert [len(lines_of(path, "turn")) for path in record_files(folder)] == [1, 1, 2]


async def test_a_new_folder_can_be_started_as_the_fault_s_message_says(folder, disk):
    with pytest.RaisesGroup(RecordError):
        async with recording(folder) as bus:
            publish(bus, [started(visit="aa"), turn("aa", 1, heard="First")])
            await until(holds(folder, "First"))
            with Folder(folder).locked():
                folder.rename(folder.with_name("archive"))
            bus.publish(turn("aa", 2))
            await until(lambda: is_failing(bus))
            folder.mkdir()
            (folder / re.search(r"named (\S+)\. ", bus.health["records"].detail)[1]).touch()
    [path] = record_files(folder)
    kinds = [line["type"] for line in lines_of(path) if line["type"] != "health"]
    assert kinds == ["start", "lost", "turn"]


async def test_a_stuck_disk_is_reported_and_does_not_hold_up_the_stop(folder, disk, monkeypatch):
    monkeypatch.setattr(store, "SLOW_SECONDS", 0.01)
    monkeypatch.setattr(store, "CLOSING_SECONDS", 0.01)
    disk.moving.clear()
    bus = events.EventBus()
    with pytest.RaisesGroup(pytest.RaisesExc(RecordError, match="are lost")):
        async with running(Recorder(RecordSettings(dir=folder), bus).run()):
            await asyncio.sleep(0)
            publish(bus, whole_visit())
            await until(lambda: is_failing(bus))
            assert "too slow" in bus.health["records"].detail
    assert "Stopped before" in bus.health["records"].detail


async def test_a_visit_that_is_erased_while_it_runs_does_not_come_back(folder):
    async with recording(folder, frames=True) as bus:
        publish(bus, [started("Ann", visit="aa"), turn("aa", heard="Ann here")])
        erasing = None
        for number in range(200):
            publish(bus, [events.TimelineChanged("aa", frame((number, 0, 0))), turn("aa", number)])
            await asyncio.sleep(0)
            if number == 20:
                await until(holds(folder, "Ann here"))
                erasing = asyncio.create_task(asyncio.to_thread(erase, Folder(folder), "Ann"))
        await erasing
        publish(bus, [turn("aa", 200), *whole_visit("Bo")])
    assert b"Ann" not in everything_in(folder)
    assert len(record_files(folder)) == 1 and len(list(folder.rglob("*.jpg"))) == 2


async def test_a_visit_that_is_erased_while_it_waits_for_the_disk_is_never_written(folder, disk):
    away = folder.with_name("away")
    async with recording(folder) as bus:
        await until(lambda: "records" in bus.health)
        folder.rename(away)
        publish(bus, [*whole_visit("Ann"), *whole_visit("Bo")])
        await until(lambda: is_failing(bus))
        erase(Folder(away), "Ann ")
        publish(bus, whole_visit("Ann", visit="later"))
        away.rename(folder)
    ann, bo = record_files(folder)
    assert [lines_of(ann)[0]["visit"], lines_of(bo)[0]["participant"]] == ["later", "Bo"]


@pytest.fixture
def mounts(monkeypatch, tmp_path):
    mounts = {tmp_path}
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path) in mounts)
    return mounts


async def test_a_disk_that_is_missing_at_the_start_is_waited_for(folder, disk, mounts):
    mounts.add(folder)
    await record(folder, whole_visit("Ann"))
    away = folder.rename(folder.with_name("away"))
    mounts.remove(folder)
    folder.mkdir()
    assert "Mount it" in str(cli("erase", "--participant", "Ann").exception)
    async with recording(folder) as bus:
        publish(bus, whole_visit("Bo"))
        await until(lambda: is_failing(bus))
        folder.rmdir()
        away.rename(folder)
        mounts.add(folder)
    assert len(record_files(folder)) == 2


async def test_a_folder_that_was_moved_away_between_runs_is_made_anew(folder, mounts):
    await record(folder, whole_visit("Ann"))
    folder.rename(folder.with_name("pilot"))
    await record(folder, whole_visit("Bo"))
    assert len(record_files(folder)) == 1


async def test_a_disk_that_is_mounted_over_records_is_pointed_out(folder, mounts):
    await record(folder, whole_visit("Ann"))
    folder.rename(folder.with_name("hidden"))
    mounts.add(folder)
    bus = events.EventBus()
    with bus.subscribe() as seen:
        async with recording(folder, bus):
            await until(lambda: "records" in bus.health)
        [notice] = [event for event in seen.drain() if isinstance(event, events.Notice)]
    assert "hides the records" in notice.text


async def test_controllers_share_a_folder(folder):
    await asyncio.gather(*(record(folder, whole_visit() + whole_visit(None)) for _ in range(3)))
    assert [len(lines_of(path, "turn")) for path in record_files(folder)] == [1] * 6


async def test_only_our_old_anonymous_records_are_deleted(folder):
    long_ago = time.time() - 100 * 86_400
    happenings = [*whole_visit(None, time=long_ago), *whole_visit("Ann", time=long_ago)]
    await record(
        folder, happenings + whole_visit(None), anonymous_days=999, text="everyone", frames=True
    )
    old, recent, ann = record_files(folder)
    misfiled = old.with_name(ann.name)
    misfiled.write_bytes(ann.read_bytes())
    theirs = [
        old.with_name("20000101T000000Z-abc.jsonl"),
        old.with_name("0 notes.jsonl"),
        old.with_suffix(".frames") / "mine.jpg",
    ]
    for path in theirs:
        path.write_text("{}\n")
    async with recording(folder):
        await until(lambda: not old.exists())
    assert all(path.exists() for path in [recent, ann, misfiled, *theirs])
    assert list(old.with_suffix(".frames").iterdir()) == theirs[-1:]


async def test_anonymous_records_stay_under_their_cap_while_it_runs(folder):
    async with recording(folder, anonymous_megabytes=0.02) as bus:
        for number in range(20):
            publish(bus, whole_visit(None, visit=f"{number:02}", time=time.time() - 99 + number))
        await until(lambda: list(folder.rglob("*-19.jsonl")) and size_of(folder) <= 20_000)
    kept = [int(path.stem[-2:]) for path in record_files(folder)]
    assert kept[-2:] == [18, 19]
