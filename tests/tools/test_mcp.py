"""Against a real MCP server, in a process of its own."""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from robot_controller.config.loading import load_settings
from robot_controller.tools.base import ToolResult
from tests.support.running import free_port, until
from tests.support.toolbox import toolbox

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, str(Path(__file__).with_name("calendar_server.py"))]


def bookings():
    return Path("bookings.txt").read_text().split()


@contextlib.contextmanager
def served_at(port):
    with subprocess.Popen([*COMMAND, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


async def test_a_program_is_called_once_and_stops_with_the_controller(monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "PRIVATE")
    env = {"CALENDAR_TOKEN": "PRIVATE-token", "ZONE": "Europe/Stockholm"}
    async with toolbox(
        calendar={"command": COMMAND, "env": env, "read_only": ["days.free"]}
    ) as call:
        await until(lambda: call.names)
        assert call.names == ["book", "dawdle", "days_free", "environment"]
        assert [name for name in call.names if call.tools.is_read_only(name)] == ["days_free"]
        assert await call("book", day="Friday") == ToolResult(True, "Booked Friday.")
        refusal, mistake = await call("book", day="Sunday"), await call("book")
        assert not refusal.ok and "closed on Sundays" in refusal.text
        assert not mistake.ok and "day" in mistake.text
        assert (await call("days_free")).text == "Friday\n(image, which cannot be passed on)"
        seen = json.loads((await call("environment")).text)
        assert call.health.ok
    assert bookings() == ["Friday"]
    assert not psutil.pid_exists(seen.pop("pid"))
    assert seen == env | {"CALENDAR_TOKEN": "(secret)", "OPENAI_API_KEY": None}
    assert "Friday" not in capfd.readouterr().err


async def test_a_program_that_dies_in_a_call_is_started_again_and_the_call_is_not():
    async with toolbox(calendar={"command": COMMAND}) as call:
        await until(lambda: call.names)
        assert "unknown whether" in (await call("book", day="Doomsday")).text
        assert not call.health.ok and "book" in call.names
        await until(lambda: call.health.ok)
        assert (await call("book", day="Friday")).ok
    assert bookings() == ["Doomsday", "Friday"]


async def test_an_address_is_found_late_and_again_after_a_restart():
    port = free_port()
    async with toolbox(calendar={"url": f"http://127.0.0.1:{port}/mcp?key=PRIVATE"}) as call:
        assert "Connection refused" in call.health.detail and "PRIVATE" not in call.health.detail
        for day in ("Monday", "Friday"):
            with served_at(port):
                await until(lambda: call.health.ok, timeout=90)
                assert (await call("book", day=day)).ok
            assert not (await call("book", day="Never")).ok
            assert not call.health.ok
    assert bookings() == ["Monday", "Friday"]


async def test_allow_lists_clashes_selections_and_timeouts():
    def book():
        """Book a table."""
        return "A table."

    keys = {"command": COMMAND, "allow": ["book", "dawdle", "cancel"], "timeout": 1}
    async with toolbox(book, calendar=keys) as call:
        await until(lambda: len(call.names) > 1)
        assert call.names == ["book", "calendar_book", "dawdle"]
        assert "has no tool cancel" in call.health.detail
        assert [spec.name for spec in call.box.only(["calendar"]).specs()] == call.names[1:]
        assert "no such tool" in (await call("environment")).text
        assert "unknown whether" in (await call("dawdle")).text
        assert (await call("book")).text == "A table."


@pytest.mark.parametrize(
    ("command", "words"),
    [(["./no-such-program"], "No such file"), ([sys.executable, "-c", "print(1)"], "by hand")],
)
async def test_a_program_that_is_no_server_is_reported(command, words):
    async with toolbox(calendar={"command": command}) as call:
        assert not call.health.ok and words in call.health.detail


@pytest.mark.parametrize(("status", "words"), [(401, "refused the key"), (404, "calendar.url")])
async def test_an_address_that_refuses_is_reported(status, words):
    keys = set()

    async def refuse(request):
        keys.add(request.headers["Authorization"])
        return web.Response(status=status)

    async with (
        RawTestServer(refuse) as server,
        toolbox(calendar={"url": str(server.make_url("/mcp")), "key": "PRIVATE"}) as call,
    ):
        assert words in call.health.detail and keys == {"Bearer PRIVATE"}


def test_a_script_is_found_beside_the_settings(tmp_path):
    (folder := tmp_path / "lab").mkdir()
    shutil.copy(COMMAND[1], folder / "serve.py")
    (folder / "lab.toml").write_text('tools.calendar.command = ["python", "serve.py", "--fast"]')
    command = load_settings(folder / "lab.toml").tools["calendar"].command
    assert command == ("python", str(folder / "serve.py"), "--fast")
