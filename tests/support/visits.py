"""Made-up visits as events, and ways to record them and read them back."""

import asyncio
import contextlib
import csv
import html
import io
import json
import re
import secrets
import time
from pathlib import Path

from PIL import Image
from typer.testing import CliRunner

from robot_controller import events
from robot_controller.cli import app
from robot_controller.config.records import RecordSettings
from robot_controller.config.settings import Settings
from robot_controller.content import Picture
from robot_controller.memory.entries import Frame, Heard
from robot_controller.models.base import Usage
from robot_controller.records.recorder import Recorder
from robot_controller.vision.base import Keyframe
from tests.support.running import running, until

SAMPLE = Path(__file__).parents[1] / "records" / "version_1"
_SETTINGS = Settings().without_secrets()


def picture(colour, width=64):
    file = io.BytesIO()
    Image.new("RGB", (width, width * 3 // 4), colour).save(file, "JPEG")
    return Picture.of(file.getvalue(), width, width * 3 // 4)


def frame(colour, at=0.0, **more):
    return Frame(Keyframe(at, picture(colour), picture(colour, 32)), at=at, **more)


def started(participant="P01", condition=None, visit=None, settings=_SETTINGS, **more):
    return events.VisitStarted(
        visit or secrets.token_hex(6), participant, condition, settings, **more
    )


def turn(visit, number=1, heard="Hello there", spoken="Hello to you.", gap=1.2, **more):
    speech_ended = more.pop("speech_ended", time.time())
    defaults = {
        "kind": "answer",
        "outcome": "spoken",
        "generated": spoken,
        "language": "en-US",
        "timings": events.Timings(speech_ended, 0.7, -0.1, 0.45, 0.6, gap),
        "usage": Usage(500, 100, 20),
        "requests": 1,
        "model": "gpt-6-luna",
    }
    return events.TurnFinished(visit, number, heard=heard, spoken=spoken, **defaults | more)


def called(visit, prompt_tokens=500, purpose="reply", outcome="finished", **more):
    usage = Usage(prompt_tokens, 100, 20)
    return events.ModelCalled(visit, purpose, "gpt-6-luna", outcome, usage, 0.9, **more)


def command(visit, name, arguments=None, error=None, **more):
    return events.CommandHandled(visit, name, "web", not error, arguments or {}, error, **more)


def status(visit, state="listening", mode="automatic", language="en-US", **more):
    return events.StatusChanged(state, mode, "automatic", language, visit, **more)


def hearing(visit, text, speaker=None, **more):
    """The events of one stretch of speech, a word at a time, and the id of its entry."""
    words, entry = text.split(" "), Heard(text, speaker, at=0)
    partials = [" ".join(words[:count]).lower() for count in range(1, len(words) + 1)]
    return [
        *(events.Hearing(visit, partial, **more) for partial in partials),
        events.TimelineChanged(visit, entry, **more),
        events.Hearing(visit, "", **more),
    ], entry.id


def exported(rows="turns", *arguments):
    """The table of the records in the default folder."""
    result = cli("export", "--out", "table.csv", "--rows", rows, *arguments)
    assert result.exit_code == 0, result.exception
    return read_csv("table.csv")


def report(*arguments):
    result = cli("export", "--out", "report.html", *arguments)
    assert result.exit_code == 0, result.exception
    return Path("report.html").read_text("utf-8")


def told(page):
    """The rows of a report's transcripts, each as who and what."""
    rows = re.findall(r'<tr class="[^"]*"><td>[^<]*</td><th>(.*?)</th><td>(.*?)</td>', page, re.S)
    return [(who, html.unescape(re.sub("<[^>]*>", "", what))) for who, what in rows]


def whole_visit(participant="P01", condition=None, heard="Hello there", **more):
    start = started(participant, condition, **more)
    return [
        start,
        events.TimelineChanged(start.visit, frame("red")),
        called(start.visit),
        turn(start.visit, heard=heard),
        events.VisitEnded(start.visit, "operator", 1, 5.0),
    ]


@contextlib.asynccontextmanager
async def recording(folder, bus=None, sound=None, **settings):
    """Yields the bus. Everything has been written when the block ends, if the disk allows."""
    bus = bus or events.EventBus()
    recorder = Recorder(RecordSettings(dir=folder, **settings), bus, sound)
    async with running(recorder.run()):
        await asyncio.sleep(0)
        yield bus
        await asyncio.sleep(0)
        # Not left to the shutdown, whose deadline a loaded machine could miss.
        await until(lambda: not recorder.is_behind)


def publish(bus, happenings):
    for event in happenings:
        bus.publish(event)


async def record(folder, happenings, **settings):
    async with recording(folder, **settings) as bus:
        publish(bus, happenings)


def record_files(folder):
    return sorted(folder.rglob("*.jsonl"))


def lines_of(path, kind=None):
    lines = map(json.loads, path.read_bytes().splitlines())
    return [line for line in lines if kind in (None, line["type"])]


def everything_in(folder):
    """All names and contents, to search for traces. Notes of erasures have a test of their own."""
    return b"\n".join(
        str(path.relative_to(folder)).encode() + (path.read_bytes() if path.is_file() else b"")
        for path in sorted(folder.rglob("*"))
        if path.name != ".clock"  # It holds only times, and changes by itself.
        and ".erased" not in path.parts
    )


def cli(*arguments):
    """Run a subcommand in this process. An expected error is left in `exception`."""
    return CliRunner().invoke(app, list(map(str, arguments)))


def read_csv(path, **dialect):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))
