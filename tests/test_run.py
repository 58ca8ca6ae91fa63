"""The command and the examples, as processes."""

import asyncio
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import free_port, until

ROOT = Path(__file__).parents[1]
RUN = (sys.executable, "-m", "robot_controller", "run", "--config", "settings.toml")


@pytest.fixture
async def server():
    async with ModelServer(INSTANT, reply=lambda call: f"Answer {call.number}.") as server:
        settings = f'model.base_url = "{server.url}"\ncamera.source = "none"\nweb.enabled = false\n'
        Path("settings.toml").write_text(settings)
        yield server


async def call(*command, typed=""):
    return await asyncio.to_thread(
        subprocess.run, command, input=typed, capture_output=True, encoding="utf-8"
    )


async def test_a_script_is_answered_with_the_picture_and_nothing_personal_is_logged(server):
    Image.new("RGB", (640, 480), "red").save("scene.png")
    Path("script.json").write_text(json.dumps(["I am the walrus", "Goodbye"]))
    done = await call(*RUN, "--script", "script.json", "--video", "scene.png", "--verbose")
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        "Visitor: I am the walrus",
        "Robot: Answer 0.",
        "Visitor: Goodbye",
        "Robot: Answer 1.",
    ]
    assert [len(each.pictures) for each in server.calls] == [1, 1]
    assert "walrus" not in done.stderr
    assert "base64" not in done.stderr


async def test_piped_lines_take_commands_and_files_and_survive_mistakes(server):
    Path("my notes.txt").write_text("The gate code is 4711.")
    typed = '/dance\n/load gone.pdf\n/steer Be brief.\nWhat is in "my notes.txt"?'
    done = await call(*RUN, "--api", "console", typed=typed)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Robot: Answer 0.")
    assert "no such command" in done.stderr
    assert "Cannot read gone.pdf" in done.stderr
    assert "4711" in server.calls[0].text
    assert "Be brief." in server.calls[0].text


async def test_a_huge_line_is_refused_once_and_no_piece_of_it_is_obeyed(server):
    done = await call(*RUN, "--api", "console", typed="x" * 200_000 + "/say Oops\nHello\n")
    assert done.stdout.splitlines() == ["Visitor: Hello", "Robot: Answer 0."]
    assert done.stderr.count("at most 4000 characters") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="Other terminals have other limits")
def test_a_line_that_the_terminal_cuts_short_is_refused(server):
    keyboard, terminal = os.openpty()
    pipes = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*RUN, "--api", "console"], encoding="utf-8", **pipes) as process:
        os.write(keyboard, f"/say {'я' * 3000}\n/say Hello\n\x04".encode())
        said, problems = process.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert said == "Robot: Hello\n"
    assert "cut that line short" in problems


async def test_a_full_line_keeps_its_words_around_files_with_similar_names(server):
    for name in ("a.txt", "data.txt"):
        Path(name).write_text("Some text.")
    await call(*RUN, "--api", "console", typed="Compare a.txt and data.txt ".ljust(4000, "x"))
    assert "Compare (the attached file) and (the attached file) xxx" in server.calls[0].text


@pytest.mark.slow
async def test_a_long_script_of_commands_is_recorded_whole(server):
    Path("script.txt").write_text("/new_visit P1\n" + "/marker tick\n" * 30_000)
    await call(*RUN, "--script", "script.txt")
    (record,) = Path("records/participants").glob("*/*.jsonl")
    assert record.read_text().count('"tick"') == 30_000


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full")
@pytest.mark.parametrize(
    ("redirection", "code", "answers"),
    [("2>&-", 0, 1), (">&- 2>&-", 0, 1), ("2>/dev/full", 0, 1), (">/dev/full", 1, 0)],
)
async def test_closed_and_full_streams(server, redirection, code, answers):
    shell = ("sh", "-c", f'exec "$@" {redirection}', "sh")
    done = await call(*shell, *RUN, "--api", "console", typed="/dance\nHello\n")
    assert (done.returncode, len(server.calls)) == (code, answers)
    assert ("Cannot write to standard output" in done.stderr) == bool(code)
    assert "Traceback" not in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full")
@pytest.mark.parametrize(
    "typed", ["/say Hello", "/new_visit\n/say Hello", "/help", "/say A\n/say B", "/say A\n/quit"]
)
async def test_lost_output_of_a_command_exits_1_with_one_plain_line(server, typed):
    shell = ("sh", "-c", 'exec "$@" >/dev/full', "sh")
    done = await call(*shell, *RUN, "--api", "console", typed=typed)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.count("Cannot write to standard output") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full")
async def test_any_subcommand_names_a_full_disk():
    done = await call("sh", "-c", 'exec "$@" >/dev/full', "sh", *RUN, "--help")
    assert done.returncode == 1
    assert done.stderr == "Cannot write to standard output: No space left on device.\n"


@pytest.mark.slow
async def test_a_second_controller_for_one_robot_is_refused_until_the_first_is_gone(server):
    with open("settings.toml", "a") as settings:
        settings.write(f'robot = {{ api = "realtime", realtime_port = {free_port()} }}')
    with subprocess.Popen(RUN, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as first:
        try:
            await asyncio.to_thread(next, (line for line in first.stderr if b"reach" in line))
            second = await call(*RUN, typed="/quit")
        finally:
            first.kill()
    assert second.returncode == 1 and "already runs this robot" in second.stderr
    assert (await call(*RUN, typed="/quit")).returncode == 0


async def test_the_version():
    done = await call(*RUN[:3], "--version")
    assert done.returncode == 0 and re.match(r"\d+\.\d+", done.stdout)


async def test_a_piped_quit_waits_for_the_last_answer(server):
    done = await call(*RUN, "--api", "console", typed="Hello\n/quit\nNot this\n")
    assert done.stdout.splitlines() == ["Visitor: Hello", "Robot: Answer 0."]


async def test_a_second_word_of_new_visit_is_the_condition(server):
    with open("settings.toml", "a") as settings:
        settings.write('conditions.a.persona.text = "You are a walrus."')
    typed = "/new_visit P 01\n/new_visit P01 a\nHello\n"
    done = await call(*RUN, "--api", "console", typed=typed)
    assert "needs double quotes" in done.stderr and "walrus" in server.calls[-1].text
    (record,) = Path("records/participants").glob("*/*.jsonl")
    assert re.search(r'"participant": ?"P01"', record.read_text())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal a single process")
async def test_a_signal_stops_it_while_nobody_reads_its_output(server):
    unread, output = os.pipe()
    os.set_blocking(output, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(output, b"x")
    os.set_blocking(output, True)
    Path("script.txt").write_text("/say Hello")
    command = [*RUN, "--script", "script.txt"]
    with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE) as process:
        await asyncio.to_thread(lambda: next(line for line in process.stderr if b"say" in line))
        process.terminate()
        assert await asyncio.to_thread(process.wait, 30) == 0
    os.close(unread)
    os.close(output)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal a single process")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_during_start_up_is_a_clean_stop(name):
    os.mkfifo("settings.toml")  # Start-up waits for its content.
    with subprocess.Popen(RUN, stderr=subprocess.PIPE) as process, open("settings.toml", "w"):
        process.send_signal(getattr(signal, name))
        assert (process.wait(), process.stderr.read()) == (0, b"")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It needs setsid and nohup")
@pytest.mark.parametrize("nohup", [(), ("nohup",)])
async def test_closing_the_terminal_ends_the_visit_cleanly_unless_under_nohup(server, nohup):
    keyboard, terminal = os.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": subprocess.PIPE}
    # Beside a robot, even one that is off, the end of input does not stop it.
    robot = {"ROBOT_CONTROLLER_ROBOT__REALTIME_PORT": str(free_port())}
    command = ["setsid", "--ctty", *nohup, *RUN, "--host", "127.0.0.1", "--api", "realtime"]
    command += ["--participant", "P1"]
    with subprocess.Popen(command, env=os.environ | robot, **streams) as process:
        try:
            await asyncio.to_thread(next, (line for line in process.stderr if b"new_visit" in line))
            os.close(terminal)
            os.close(keyboard)
            if nohup:
                status = Path(f"/proc/{process.pid}/status").read_text()
                assert int(re.search(r"SigIgn:\s*(\w+)", status)[1], 16) & 1 << signal.SIGHUP - 1
                process.terminate()
            log = (await asyncio.to_thread(process.communicate, timeout=60))[1]
        finally:
            process.kill()
    assert process.returncode == 0 and b"Traceback" not in log
    assert b'"shutdown"' in log


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_piped_text_in_another_encoding_makes_no_garbage_lines(encoding):
    code = """
import asyncio
from robot_controller.stdio import typed_lines
async def main():
    async for line in typed_lines():
        print(line)
asyncio.run(main())
"""
    typed = "Un café\r\nThanks\r\n".encode(encoding)
    done = subprocess.run([sys.executable, "-c", code], input=typed, capture_output=True)
    assert done.stdout.split() == ([b"Thanks"] if encoding == "cp1252" else [])
    assert b"not UTF-8" in done.stderr


async def test_a_wrong_key_is_named_once_and_fails_the_script(server):
    server.api_key = "another"
    done = await call(*RUN, "--api", "console", typed="Hello\nHello?\n")
    assert done.returncode == 1
    assert len([line for line in done.stderr.splitlines() if "api_key" in line]) == 1
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--video", "gone.mp4", "--api", "console"], "gone.mp4"),
        (["--script", "gone.json"], "Cannot read gone.json"),
        (["--condition", "typo"], "there is no 'typo'"),
        (["--api", "soap"], "robot.api"),
    ],
)
async def test_bad_usage_gets_one_plain_line(server, options, message):
    done = await call(*RUN, *options)
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1
    assert message in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal a single process")
async def test_ctrl_c_stops_cleanly_while_waiting_for_input(server):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*RUN, "--api", "console"], text=True, **pipes) as process:
        print("Hello", file=process.stdin, flush=True)
        await until(lambda: server.calls)
        process.send_signal(signal.SIGINT)
        assert await asyncio.to_thread(process.wait) == 0
        assert "Traceback" not in process.stderr.read()


async def test_the_example_with_its_own_model():
    done = await call(sys.executable, ROOT / "examples/own_model.py")
    assert "Robot: You said: Good morning." in done.stdout
    assert "Turn 1 began after" in done.stdout


async def test_the_example_with_its_own_robot_and_camera(server):
    done = await call(sys.executable, ROOT / "examples/own_robot.py", "settings.toml")
    assert (done.returncode, done.stdout) == (0, "Display: Answer 0.\n")
    assert len(server.calls[0].pictures) == 1


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_it_holds_a_conversation_when_installed_elsewhere(server, tmp_path, source):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        await call(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
        package = next(tmp_path.glob("*.whl"))
    await call(sys.executable, "-m", "venv", "env")
    programs = tmp_path / "env" / Path(sys.executable).parent.name
    installed = await call(programs / "pip", "install", "-c", ROOT / "requirements.txt", package)
    assert installed.returncode == 0, installed.stderr
    done = await call(programs / "robot-controller", *RUN[3:], "--api", "console", typed="Hello")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Robot: Answer 0.")
