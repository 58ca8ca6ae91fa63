"""Tools in whole conversations, as processes, with a scripted model."""

import asyncio
import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from robot_controller.config.loading import load_settings
from robot_controller.service.doctor.tools import tool_checks
from tests.support.model_server import INSTANT, Calls, ModelServer

ROOT = Path(__file__).parents[2]
CALENDAR = [sys.executable, str(Path(__file__).with_name("calendar_server.py"))]


async def converse(command, calls, more_settings="", typed=""):
    """The model makes the call that the last words stand for, and reads its result out."""

    def reply(call):
        if call.results:
            return "There are places." if call.results[-1][0] == "{" else call.results[-1]
        return Calls(max(calls.items(), key=lambda item: call.text.rfind(item[0]))[1])

    async with ModelServer(INSTANT, reply=reply) as server:
        Path("settings.toml").write_text(
            f'model.base_url = "{server.url}"\nrobot.api = "console"\ncamera.source = "none"\n'
            f"web.enabled = false\n{more_settings}"
        )
        done = await asyncio.to_thread(
            subprocess.run, [sys.executable, *command], input=typed, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    return done, server.calls


async def test_the_example_looks_up_refuses_and_books_once():
    calls = {
        "Any tours?": ("free_places", {}),
        "Five on Tuesday.": ("book_tour", {"day": "Tuesday", "people": 5}),
        "Friday then.": ("book_tour", {"day": "Friday", "people": 5}),
    }
    done, asked = await converse([ROOT / "examples/tour_desk.py", "settings.toml", *calls], calls)
    assert asked[0].tools == ["free_places", "book_tour"] and len(asked) == 6
    assert json.loads(asked[1].results[0]) == {"Tuesday": 2, "Friday": 12}
    assert "Robot: Tuesday's tour has 2 free places." in done.stdout
    assert re.findall("Booked: .*", done.stdout) == ["Booked: 5 on Friday"]
    assert "The tour starts at 14:00 on Friday." in done.stdout


@pytest.mark.slow
async def test_a_real_mcp_server_is_called_once_after_approval_and_its_secrets_stay_out():
    settings = (
        f"tools.calendar.command = {json.dumps(CALENDAR)}\n"
        'tools.calendar.env.CALENDAR_TOKEN = "PRIVATE-token"\n'
    )
    calls = {
        "Book Monday.": ("book", {"day": "Monday"}),
        "Book Friday.": ("book", {"day": "Friday"}),
    }
    typed = "/new_visit P1\n/mode approve\nBook Monday.\n/stop\nBook Friday.\n/approve\n/approve\n"
    run = ["-m", "robot_controller", "run", "--config", "settings.toml", "--verbose"]
    done, _ = await converse(run, calls, settings, typed)
    assert Path("bookings.txt").read_text() == "Friday\n"
    assert 'It would call: book {"day": "Monday"}' in done.stdout
    assert "Robot: Booked Friday." in done.stdout
    assert "The tool book answered" in done.stderr and "Friday" not in done.stderr
    (record,) = Path("records/participants").glob("*/*.jsonl")
    assert "Booked Friday." in record.read_text() and "PRIVATE" not in record.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "verdict", "words"),
    [
        ({"command": CALENDAR, "allow": ["book"]}, "ok", "On offer: book."),
        ({"command": CALENDAR, "allow": ["bok"]}, "failed", "has no tool bok"),
        ({"post": "http://127.0.0.1/", "description": "Book"}, "ok", "On offer: calendar."),
    ],
)
async def test_doctor_lists_them(keys, verdict, words):
    findings = []
    (check,) = tool_checks(load_settings(tools={"calendar": keys}))
    await check.run(findings.append)
    assert [(each.verdict, words in each.text) for each in findings] == [(verdict, True)]


@pytest.mark.parametrize("page", ["tools.md", "ros.md", "mqtt.md"])
def test_the_settings_in_the_docs_are_valid(page):
    blocks = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs" / page).read_text())
    assert blocks and all(load_settings(**tomllib.loads(block)) for block in blocks)
