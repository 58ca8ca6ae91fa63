"""In processes of their own, since the log takes over a whole process."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from robot_controller.service.redaction import safe_message

A_VISIT = """
import asyncio
from robot_controller.events import EventBus
from robot_controller.service.event_log import EventLog
from tests.support.running import running
from tests.support.sample_events import VISIT

async def main():
    bus = EventBus()
    async with running(EventLog(bus).run()):
        await asyncio.sleep(0)
        bus.report("robot", False, "The robot is off.\\x1b[2J Turn it on.")
        bus.report("robot", True)
        for event in VISIT:
            bus.publish(event)
asyncio.run(main())
"""
LEAKY_LIBRARIES = """
import logging, warnings
secret = "private".upper()
library = logging.getLogger("library.client")
library.setLevel(logging.DEBUG)
library.addHandler(logging.StreamHandler())
library.propagate = False
library.info(f"sending {secret}")
library.warning("Retrying %d times: %s", 3, secret)
warnings.warn(f"odd input {secret!r}")
raise ExceptionGroup(secret, [ValueError(secret)])
"""


def run(code, verbose=False, stderr=subprocess.PIPE, **environment):
    start = f"from robot_controller.service import logs\nlogs.configure_logs({verbose})\n"
    return subprocess.run(
        [sys.executable, "-c", start + code],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        stderr=stderr,
        text=True,
        timeout=60,
    )


def test_a_pipe_gets_json_at_the_right_levels():
    lines = [json.loads(line) for line in run(A_VISIT).stderr.splitlines()]
    assert [(line["type"], line["level"]) for line in lines] == [
        ("health_changed", "warning"),
        ("health_changed", "info"),
        ("visit_started", "info"),
        ("tool_called", "info"),
        ("turn_finished", "info"),
        ("turn_finished", "warning"),
        ("command_handled", "info"),
        ("notice", "info"),
        ("visit_ended", "info"),
        ("status_changed", "warning"),
    ]
    assert lines[4]["timings"]["first_sound"] == 1.05


def test_a_terminal_gets_a_few_plain_lines():
    screen, terminal = pty.openpty()
    run(A_VISIT, stderr=terminal, NO_COLOR="1")
    os.close(terminal)
    with open(screen) as shown:
        lines = [shown.readline()[9:-1] for _ in range(6)]
    assert lines == [
        "warning: The robot is off. [2J Turn it on.",
        "Working again: robot.",
        "A visit started.",
        "warning: Turn 2 failed (unavailable).",
        "Only some pages fit.",
        "The visit ended (left). Turns: 2.",
    ]


def test_nothing_private_is_logged_even_when_verbose():
    log = run(A_VISIT + LEAKY_LIBRARIES, verbose=True).stderr
    assert "PRIVATE" not in log
    lines = [json.loads(line) for line in log.splitlines()]
    assert {"hearing", "model called", "Retrying 3 times: ..."} <= {line["event"] for line in lines}
    assert "ValueError" in lines[-1]["exception"] and "line" in lines[-1]["exception"]


def test_only_our_own_messages_keep_their_arguments():
    code = """
import logging
from robot_controller import errors
ours = logging.getLogger("robot_controller.part")
record = ours.makeRecord(ours.name, 30, errors.__file__, 1, "Cannot read %s.", ("a.json",), None)
ours.handle(record)
ours.warning("A library that was handed this logger sent %s.", "private")
"""
    first, second = (json.loads(line)["event"] for line in run(code).stderr.splitlines())
    assert first == "Cannot read a.json." and second.endswith("logger sent ....")


def test_the_journal_is_told_each_line_s_priority(tmp_path):
    with (tmp_path / "journal").open("w+") as journal:
        stream = os.fstat(journal.fileno())
        run(A_VISIT, stderr=journal, JOURNAL_STREAM=f"{stream.st_dev}:{stream.st_ino}")
        journal.seek(0)
        assert [line[:4] for line in journal][:2] == ["<4>{", "<6>{"]


def test_a_stderr_that_nobody_reads_stops_neither_the_program_nor_its_exit():
    code = (
        "import logging\nfor _ in range(4000): logging.getLogger('robot_controller').info('x'*99)"
    )
    unread, blocked = os.pipe()
    with open(unread), open(blocked, "w") as stderr:
        assert run(code, stderr=stderr).returncode == 0


@pytest.mark.slow
def test_a_full_stderr_does_no_harm():
    with open("/dev/full", "w") as stderr:
        assert run(A_VISIT, stderr=stderr).returncode == 0


@pytest.mark.parametrize(
    ("message", "safe"),
    [
        ("Cannot open rtsp://me:p@ss@camera/1?key=2", "Cannot open rtsp://...@camera/1?..."),
        ("POST /furhat/say?text=Hello+Ann failed", "POST /furhat/say?... failed"),
        ("Exception in callback say('Hello Ann')", "Exception in callback say(..."),
        ("It's bad: b'Hello Ann'\nand more", "It's bad: ..."),
        ("Authorization: Bearer abc", "Authorization: Bearer ..."),
        ("api_key=abc", "api_key..."),
        ("sent data:image/jpeg;base64," + "/9j/4AAQ" * 10**5, "sent data:image/jpeg;base64,..."),
    ],
    ids=range(7),
)
def test_data_is_cut_from_a_library_s_message(message, safe):
    assert safe_message(message, ()) == safe
