import asyncio
import time
from pathlib import Path

import pytest

from robot_controller import events
from robot_controller.config.records import RecordSettings
from robot_controller.records.folder import Folder
from robot_controller.records.retention import Retention
from tests.support.running import until
from tests.support.visits import (
    exported,
    publish,
    record,
    record_files,
    recording,
    started,
    turn,
    whole_visit,
)

RECORDS = Path("records")
DAY = 86_400


@pytest.fixture
def jump(monkeypatch):
    """Moves the computer's clock by so many seconds."""

    def move(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return move


def retention():
    return Retention(Folder(RECORDS), RecordSettings(), events.EventBus())


@pytest.mark.parametrize("seconds", [365 * DAY, -3600])
async def test_seconds_count_on_through_a_jump(jump, seconds):
    async with recording(RECORDS) as bus:
        bus.publish(started(visit="aa", time=time.time()))
        for number in range(4):
            await asyncio.sleep(0)
            moment = time.time() + number + 1
            bus.publish(turn("aa", number + 1, time=moment, speech_ended=moment))
            if number == 1:  # That turn is read after the jump.
                jump(seconds)
    times = [float(row["seconds"]) for row in exported()]
    assert times == sorted(times) and times[0] >= 0 and times[-1] < 60


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_leap_of_a_year_deletes_nothing_until_it_has_lasted_a_week(jump, restarts):
    await record(RECORDS, whole_visit(None))
    [old], pruning = record_files(RECORDS), retention()
    pruning.prune()
    jump(365 * DAY)
    for half_days in range(16):
        (retention() if restarts else pruning).prune()
        assert old.exists() == (half_days < 14)
        jump(DAY / 2 + 1)


async def test_a_wrong_date_at_the_start_is_named_and_costs_nothing_once_it_is_put_right(jump):
    await record(RECORDS, whole_visit(None))
    jump(365 * DAY)
    bus, seen = events.EventBus(), []
    with bus.subscribe() as happenings:
        async with recording(RECORDS, bus):
            await until(lambda: seen.extend(happenings.drain()) or "365 days" in str(seen))
            publish(bus, whole_visit(None, time=time.time()))
    retention().prune()
    jump(-365 * DAY)
    assert not retention().prune()
    assert len(record_files(RECORDS)) == 2
