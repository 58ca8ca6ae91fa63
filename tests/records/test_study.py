"""A whole study through the real command, with the terminal as the robot."""

import asyncio
import json
import re
import sys
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import pytest

from robot_controller.config.loading import load_settings
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import until
from tests.support.visits import everything_in, lines_of, picture, read_csv, record_files

RECORDS = Path("records")
PARTICIPANTS = ["../x", "P 01", "007", "Zoë", "CON", "p1", "P1", *(f"S{n}" for n in range(7, 40))]
KILLED_DURING, ERASED = 20, 3
SETTINGS = """
robot.api = "console"
camera.source = "room.jpg"
model.base_url = "{url}"
web.enabled = false
records.frames = true

[study]
require_consent = true
opening = "Welcome."
closing = "Goodbye."
max_turns = 3

[conditions]
sees.persona.text = "You are persona-sees."
latest = {{ persona.text = "You are persona-latest.", memory.strategy = "latest" }}
"../blind" = {{ persona.text = "You are persona-../blind.", memory.strategy = "none" }}
"""


async def start(subcommand, *arguments):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "robot_controller", subcommand, "--config", "s.toml", *arguments),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
    )


async def finish(process, lines=()):
    out, errors = await process.communicate("".join(f"{line}\n" for line in lines).encode())
    assert process.returncode == 0, errors.decode()
    return out.decode()


def words(number, turn):
    return f"My secret{number}x is number {turn}"


def visit(number, turns=3):
    new_visit = f"/new_visit {json.dumps({'participant': PARTICIPANTS[number]})}"
    return [new_visit, "/consent", *(words(number, turn) for turn in range(turns))]


def secrets_in(text):
    return {int(number) for number in re.findall(r"secret(\d+)x", text)}


@pytest.mark.slow
@pytest.mark.timeout(300)
async def test_forty_participants_in_three_conditions_with_a_kill_in_the_middle():
    stuck = asyncio.Event()

    async def reply(call):
        if not stuck.is_set() and words(KILLED_DURING, 2) in call.last_text:
            stuck.set()
            await asyncio.Future()
        return f"You said {call.last_text.splitlines()[-1]}."

    Path("room.jpg").write_bytes(picture("teal", 640).jpeg)
    async with ModelServer(INSTANT, reply=reply) as server:
        Path("s.toml").write_text(SETTINGS.format(url=server.url), "utf-8")
        first = await start("run")
        try:
            lines = [line for number in range(KILLED_DURING + 1) for line in visit(number)]
            first.stdin.write("".join(f"{line}\n" for line in lines).encode())
            await until(stuck.is_set, timeout=120)
            # A kill may cost the last few milliseconds, and a loaded machine stretches those.
            await until(lambda: words(KILLED_DURING, 2).encode() in everything_in(RECORDS))
        finally:
            first.kill()
            await first.communicate()
        [cut] = [path for path in record_files(RECORDS) if not lines_of(path, "end")]
        cut.write_bytes(cut.read_bytes() + b'{"type":"turn","time":17')

        rest = [line for number in range(KILLED_DURING, 40) for line in visit(number)]
        await finish(await start("run"), [*rest, "/new_visit declines", "/consent no", "secret99x"])
        calls = list(server.calls)
        replayed = await finish(await start("replay", "--participant", "007"))
        assert [call.text for call in server.calls[len(calls) :]] == [
            call.text for call in calls if secrets_in(call.text) == {2}
        ], replayed

    await finish(await start("export", "--out", "turns.csv"))
    rows = read_csv("turns.csv")
    assignments = {(row["participant"], row["condition"]) for row in rows}
    assert sorted(participant for participant, _ in assignments) == sorted(PARTICIPANTS)
    assert sorted(Counter(condition for _, condition in assignments).values()) == [13, 13, 14]

    for number, participant in enumerate(PARTICIPANTS):
        answers = [f"You said {words(number, turn)}." for turn in range(3)]
        before_kill = ["Welcome.", *answers[:2], ""] if number == KILLED_DURING else []
        spoken = [row["spoken"] for row in rows if row["participant"] == participant]
        assert spoken == [*before_kill, "Welcome.", *answers, "Goodbye."]
    unanswered = [row["heard"] for row in rows if row["outcome"] == "unanswered"]
    assert unanswered == [words(KILLED_DURING, 2)]

    assert len(calls) == 40 * 3 + 3
    for call in calls:
        [number] = secrets_in(call.text)
        condition = dict(assignments)[PARTICIPANTS[number]]
        assert f"persona-{condition}." in call.text
        assert not (call.pictures and condition == "../blind")
    assert any(call.pictures for call in calls)
    for home in (RECORDS / "participants").glob("*-*"):
        assert len(secrets_in(everything_in(home).decode(errors="replace"))) == 1
    assert b"declines" not in everything_in(RECORDS)

    await finish(await start("erase", "--participant", PARTICIPANTS[ERASED]))
    for trace in ("Zoë", "Zo_-", f"secret{ERASED}x"):
        assert trace.encode() not in everything_in(RECORDS)
    await finish(await start("export", "--out", "turns.csv"))
    assert read_csv("turns.csv") == [row for row in rows if row["participant"] != "Zoë"]


def test_the_example_study_is_valid():
    settings = load_settings(Path(__file__).parents[2] / "config" / "study.toml")
    assert len(settings.conditions) == 3 and settings.study.require_consent
    assert settings.for_condition("blind").memory.strategy == "none"
