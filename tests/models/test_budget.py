"""The caps, across restarts."""

import asyncio
import json
import shutil
import sys
import time

import pytest

from robot_controller.config.model import BudgetSettings
from robot_controller.models.base import Usage
from robot_controller.models.budget import Budget
from tests.support.running import running, until

CAPS = BudgetSettings(tokens_per_hour=1000, tokens_per_day=1500)
YEAR = 365 * 86400


async def spend(file, tokens):
    """What the file holds while the process still runs, which is what a kill would leave."""
    live = file.with_name("live.json")
    if file.exists():
        shutil.copy(file, live)
    before = live.exists() and live.read_text()
    async with running((budget := Budget(CAPS, live)).run()):
        budget.spend(Usage(tokens))
        await until(lambda: live.exists() and live.read_text() != before)
        shutil.copy(live, file)
    live.unlink()
    error = budget.refusal()
    return error and ("day" if "per_day" in str(error) else "hour")


@pytest.mark.parametrize("jump", [0, YEAR, -3600])
async def test_spending_survives_a_kill_and_a_jump_of_the_clock(tmp_path, monkeypatch, jump):
    assert await spend(file := tmp_path / "spent.json", 600) is None
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + jump)
    assert await spend(file, 600) == "hour"


@pytest.mark.parametrize(("away", "cap"), [(2 * 3600, "day"), (2 * 86400, None), (-YEAR, "day")])
async def test_across_a_reboot_the_time_away_counts(tmp_path, away, cap):
    await spend(file := tmp_path / "spent.json", 900)
    saved = json.loads(file.read_text())
    saved["at"] |= {"boot": "another", "unix": time.time() - away}
    file.write_text(json.dumps(saved))
    assert await spend(file, 700) == cap


async def test_the_last_tokens_are_saved_at_exit(tmp_path):
    async with running((budget := Budget(CAPS, file := tmp_path / "new/spent.json")).run()):
        budget.spend(Usage(500))
        await until(file.exists)
        budget.spend(Usage(5000, 5000))
    await until(lambda: sum(n for _, n in json.loads(file.read_text())["tokens_by_age"]) == 1000)


async def test_a_broken_or_unwritable_file_stops_nothing(tmp_path, caplog):
    (file := tmp_path / "spent.json").write_bytes(b"\0\0\0")
    assert await spend(file, 1000) == "hour"
    async with running((budget := Budget(CAPS, file / "under a file")).run()):
        budget.spend(Usage(1000))
        await until(lambda: "Cannot save" in caplog.text)
        await asyncio.sleep(0)
    assert not budget.can_spare()


async def test_a_save_that_was_left_behind_does_not_undo_the_last(tmp_path, monkeypatch):
    left_behind = []

    async def first_never_starts(write):
        if not left_behind:
            left_behind.append(write)
            await asyncio.Event().wait()
        write()

    (file := tmp_path / "spent.json").touch()
    async with running((budget := Budget(CAPS, file)).run()):
        budget.spend(Usage(100))
        await asyncio.sleep(0)
        monkeypatch.setattr("robot_controller.models.budget.in_daemon_thread", first_never_starts)
        await until(lambda: left_behind)
        budget.spend(Usage(900))
    left_behind[0]()
    assert sum(n for _, n in json.loads(file.read_text())["tokens_by_age"]) == 1000


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such modes.")
async def test_the_file_is_private(tmp_path):
    await spend(file := tmp_path / "spent.json", 1)
    assert file.stat().st_mode & 0o777 == 0o600
