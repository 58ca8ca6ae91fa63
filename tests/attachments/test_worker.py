import asyncio
from contextlib import aclosing
from pathlib import Path

import pytest

from robot_controller.attachments.worker import Worker
from tests.support.running import running, until

ECHO = """
import pathlib, time

def echo(text):
    pathlib.Path(text).touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    return text
"""


@pytest.fixture
async def worker(tmp_path, monkeypatch):
    Path("echoing.py").write_text(ECHO)
    monkeypatch.syspath_prepend(tmp_path)
    async with aclosing(Worker("echoing:echo")) as worker:
        yield worker


async def test_a_cancelled_call_leaves_no_answer_for_the_next(worker):
    async with running(worker.call("first")):
        await until(Path("first").exists)
    Path("go").touch()
    assert await worker.call("second") == "second"


async def test_closing_ends_the_call_under_way_and_any_later_one(worker):
    under_way = asyncio.create_task(worker.call("first"))
    await until(Path("first").exists)
    await worker.aclose()
    for call in (under_way, worker.call("second")):
        with pytest.raises(EOFError):
            await call
