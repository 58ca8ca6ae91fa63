"""Records of the real dialogue, exported and replayed."""

import asyncio
import signal
import sys
import wave
from pathlib import Path
from subprocess import PIPE

import looptime
import numpy as np
import pytest

from robot_controller.config.loading import load_settings
from robot_controller.models.base import ToolCall
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.model_server import INSTANT, ModelServer
from tests.support.rehearsal import ScriptedModel, rehearsal, virtual_time
from tests.support.running import until
from tests.support.visits import cli, everything_in, exported, report, told

RECORDS = Path("records")
PROTOCOL = """
web.enabled = false
records.enabled = true
memory.strategy = "none"
persona.text = "You are the guide of {name}."
study.reprompt = false

[conditions]
warm.study.prompt = "Be warm to {name}."
cold.study.prompt = "Be cold to {name}."

[[phases]]
name = "plans"
prompt = "Ask about plans."
questions = [{ ask = "Which day suits you?", follow_ups = 2 }, "Why?"]
"""


async def interview():
    """Returns what the tool was asked to book."""
    booked = []

    async def book(day: str) -> str:
        """Book a tour."""
        booked.append(day)
        return "Seat 12 is yours."

    def reply(call):
        wants_tour = "please" in call.text and not ("Seat" in call.text or call.request.rounds)
        return [ToolCall("1", "book", '{"day": "friday"}')] if wants_tour else "Very well."

    Path("s.toml").write_text(PROTOCOL)
    sections = load_settings("s.toml").model_dump(exclude_unset=True)
    async with rehearsal(ScriptedModel(reply), functions=[book], **sections) as scene:
        await scene.send("new_visit", participant="P1", condition="warm", variables={"name": "Ann"})
        await scene.settle()
        await scene.turn("Book Friday please")
        await scene.send("mode", mode="approve")
        await scene.turn("And a coffee")
        await scene.send("regenerate")
        await scene.settle()
        await scene.send("approve", text="We have tea.")
        await scene.settle()
        await scene.turn("Tea then")
        await scene.send("stop")
        await scene.settle()
        speaking = asyncio.create_task(scene.robot.hear("one more thing that I wanted to say"))
        await asyncio.sleep(1.2)
        await scene.send("end_visit")
        await speaking
    return booked


@virtual_time
async def test_an_untidy_interview_as_tables_and_a_report():
    await interview()
    names = ("heard", "spoken", "phase", "question", "decision", "tools")
    *rows, cut_short = exported()
    assert [tuple(row[name] for name in names) for row in rows] == [
        ("", "Which day suits you?", "plans", "1", "", ""),
        ("Book Friday please", "Very well.", "plans", "1", "", "book"),
        ("And a coffee", "We have tea.", "plans", "1", "edited", ""),
        ("Tea then", "", "plans", "1", "discarded", ""),
    ]
    assert cut_short["heard"].startswith("one more") and cut_short["outcome"] == "unanswered"
    assert all(0.3 < float(row[name]) < 2 for row in rows[1:] for name in ("duration", "latency"))
    [visit] = exported("visits")
    assert [visit[name] for name in ("accepted", "edited", "discarded")] == ["0", "1", "2"]
    assert [who for who, _ in told(report()) if who != "Operator"] == [
        *("Phase", "Robot", "Visitor", "Tool", "Robot", "Visitor", "Proposed", "Proposed"),
        *("Robot", "Visitor", "Proposed", "Visitor", "End"),
    ]


async def test_replay_follows_the_protocol_and_calls_no_tool(monkeypatch, recorded_interview):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # The command runs in a thread here.
    async with ModelServer(INSTANT) as server, ModelServer(INSTANT) as tool:
        with Path("s.toml").open("a") as file:
            file.write(f'[tools.book]\npost = "{tool.url}/chat/completions"\ndescription = "Book"')
        arguments = ("--config", "s.toml", "--base-url", server.url, "--condition", "cold")
        result = await asyncio.to_thread(cli, "replay", *arguments)
    assert result.exit_code == 0 and "No tool is called" in result.stderr
    assert not tool.calls and not any("tools" in call.body for call in server.calls)
    first = server.calls[0].text
    for words in ("guide of Ann", "Be cold to Ann.", "Ask about plans.", "Seat 12", "Which day"):
        assert words in first
    assert "Be warm" not in first and first.count("Ask about plans.") == 1


@pytest.fixture
def recorded_interview():
    with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=1)) as runner:
        assert runner.run(interview()) == ["friday"]


async def run(settings, *arguments):
    Path("s.toml").write_text(f'web.enabled = false\ncamera.source = "none"\n{settings}')
    command = (sys.executable, "-m", "robot_controller", "run", "--config", "s.toml", *arguments)
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)


@pytest.mark.slow
async def test_it_exits_with_1_if_records_could_not_be_written():
    RECORDS.write_text("in the way")
    async with ModelServer(INSTANT) as server:
        process = await run(f'model.base_url = "{server.url}"', "--api", "console")
        _, errors = await process.communicate(b"Hello\n")
    assert process.returncode == 1 and b"could not be written" in errors


@pytest.mark.slow
@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_after_a_kill_the_sound_plays_and_agrees_with_the_table(api):
    async with SimulatedFurhat(audio_port=0) as robot, ModelServer(INSTANT) as server:
        ports = "".join(f"robot.{name} = {port}\n" for name, port in robot.ports.items())
        settings = (
            f'{ports}model.base_url = "{server.url}"\nrecords.audio = true\nvisits.greet = false'
        )
        process = await run(settings, "--api", api, "--participant", "P1")
        try:
            await until(lambda: robot.awaits_turn and list(RECORDS.rglob("*.wav")), timeout=60)
            await robot.speak("Good morning to you")
            await until(lambda: b'"type":"turn"' in everything_in(RECORDS))
            [path], [row] = RECORDS.rglob("*.wav"), exported()
            ended = float(row["seconds"])
            await until(lambda: path.stat().st_size > (ended + float(row["last_sound"])) * 64_000)
        finally:
            process.send_signal(signal.SIGKILL)
            await process.communicate()
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    visitor, voice = (np.flatnonzero(samples[side::2]) / 16_000 for side in (0, 1))
    # The table is as late as the recogniser, and as a busy machine.
    assert visitor[-1] == pytest.approx(ended, abs=1)
    assert voice[0] == pytest.approx(ended + float(row["gap"]), abs=1)
