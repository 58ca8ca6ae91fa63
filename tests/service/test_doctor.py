import asyncio
import datetime
import io
import sys

import numpy as np
import pytest
from PIL import Image

from robot_controller.app import Controller
from robot_controller.config.loading import load_settings
from robot_controller.service.doctor import camera
from robot_controller.service.doctor.findings import Check
from robot_controller.service.doctor.models import model_checks
from robot_controller.service.doctor.robot import RobotExamination
from robot_controller.service.doctor.surroundings import surrounding_checks
from robot_controller.service.health import is_alive
from robot_controller.simulator.furhat import SimulatedFurhat, Timing
from tests.support.broker import Mosquitto
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import free_port


def jpeg(size=(640, 480), colour="grey"):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, "JPEG")
    return file.getvalue()


def sighted(call):
    red, _, _ = Image.open(io.BytesIO(call.pictures[0])).getpixel((256, 192))
    return "Yellow." if red > 128 else "Green."


def settings_with(**sections):
    return load_settings(**{"web": {"port": free_port()}} | sections)


async def report_of(checks):
    findings = []
    for check in checks:
        await check.run(findings.append)
    return "\n".join(f"{each.verdict} {each.subject}: {each.text}" for each in findings)


@pytest.mark.looptime
async def test_a_check_that_hangs_or_breaks_is_a_failure():
    async def hangs():
        yield "ok", "So far."
        await asyncio.Event().wait()

    async def breaks():
        yield "ok", {}["secret"]

    report = await report_of([Check("A", hangs(), 9, "Late."), Check("B", breaks(), 9, "")])
    assert report.splitlines() == [
        "ok A: So far.",
        "failed A: Late.",
        "failed B: The check broke with KeyError. Please report it.",
    ]


@pytest.mark.parametrize(
    ("robot", "keys", "voice", "expected"),
    [
        ({}, {}, {}, ["ok Robot: The Realtime", "ok Robot: The Remote", "ok Voice: For en-US"]),
        ({"realtime_port": None}, {}, {}, ["warning Robot: The Realtime API is off", "ok Voice"]),
        ({"key": "right"}, {"key": "wrong"}, {}, ["failed Robot", "key"]),
        ({}, {}, {"name": "Mathew", "face": "Alx"}, ['no voice "Mathew"', "Matthew", "Alex"]),
        ({}, {}, {"language": "tlh"}, ["failed Voice: The robot has no voice for tlh"]),
        (
            {"realtime_port": None, "remote_port": None},
            {},
            {},
            ["failed Robot: Cannot reach", "skipped Voice"],
        ),
    ],
)
async def test_the_robot_is_examined_without_making_it_act(robot, keys, voice, expected):
    async with SimulatedFurhat(**robot) as furhat:
        settings = settings_with(robot=furhat.settings(**keys).model_dump(), voice=voice)
        report = await report_of(RobotExamination(settings).checks())
        assert furhat.said == [] and not furhat.listening
    assert [words for words in expected if words not in report] == [], report


@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_the_robot_s_camera_is_measured(api, monkeypatch):
    monkeypatch.setattr(camera, "WATCH_SECONDS", 0.2)
    async with SimulatedFurhat() as furhat:
        furhat.show(jpeg((320, 240), "black"))
        settings = settings_with(robot=furhat.settings().model_dump())
        report = await report_of([camera.camera_check(settings, api, virtual=False)])
    assert "ok Camera: 320x240 at" in report and "512 pixels" in report and "black" in report


@pytest.mark.looptime
@pytest.mark.parametrize("kind", ["live", "padded", "repeats", "stalls"])
async def test_a_frozen_camera_is_noticed(kind, monkeypatch):
    class Webcam:
        kind, name = "webcam", "webcam 0"

        async def frames(self):
            for number in range(100):
                shade = {"padded": number // 3, "repeats": min(number, 2)}.get(kind, number)
                yield np.full((480, 640, 3), 100 + shade, np.uint8)
                await asyncio.sleep(60 if kind == "stalls" and number == 2 else 0.1)

    monkeypatch.setattr(camera, "open_source", lambda source: Webcam())
    settings = settings_with(camera={"source": "0"})
    report = await report_of([camera.camera_check(settings, None, virtual=False)])
    assert report.startswith("ok Camera: 640x480")
    assert ("it is frozen" in report) == (kind in ("repeats", "stalls"))


async def test_a_dead_feed_names_the_switch(monkeypatch):
    monkeypatch.setattr(camera, "FIRST_FRAME_SECONDS", 0.1)
    async with SimulatedFurhat() as furhat:
        settings = settings_with(robot=furhat.settings().model_dump())
        report = await report_of([camera.camera_check(settings, "remote", virtual=False)])
    assert report.startswith("failed") and "External Feeds" in report


@pytest.mark.parametrize(
    ("reply", "fault", "days", "expected"),
    [
        (sighted, None, 400, ["sees the test pictures", "first token", "ok Model: It shuts down"]),
        (lambda call: "Green.", None, 12, ["does not see", "warning Model: Its shutdown date"]),
        (lambda call: "Green or yellow.", None, -1, ["does not see", "failed Model: Its shutdown"]),
        (sighted, "bad_key", 400, ["failed Model", "key"]),
        (sighted, "empty", 400, ["failed Model", "no text"]),
        (sighted, "stall", 400, ["failed Model", "in time"]),
    ],
)
async def test_the_model_must_really_see(reply, fault, days, expected):
    async with ModelServer(INSTANT, reply=reply) as server:
        server.shutdown_date = str(datetime.date.today() + datetime.timedelta(days))
        if fault:
            server.fail(fault)
        model = {"base_url": server.url, "first_token_timeout": 0.1 if fault == "stall" else 30}
        report = await report_of(model_checks(settings_with(model=model)))
    assert [words for words in expected if words not in report] == [], report


def test_each_different_model_is_checked_once():
    settings = settings_with(
        model={"base_url": "http://127.0.0.1:1/v1"},
        fallback_model={"name": "spare"},
        conditions={"same": {}, "other": {"model": {"name": "other"}}},
    )
    assert [check.subject for check in model_checks(settings)] == ["Model", "Model", "Fallback"]


async def test_an_unusable_file_folder_port_and_broker_are_named(tmp_path):
    (tmp_path / "file").touch()
    async with ModelServer() as stranger:
        settings = settings_with(
            attachments={"files": ["absent.pdf"]},
            records={"dir": "file/records"},
            web={"port": stranger.port},
            mqtt={"host": "127.0.0.1", "port": free_port()},
        )
        lines = (await report_of(surrounding_checks(settings))).splitlines()
    for line, fix in zip(
        lines, ["absent.pdf", "mqtt.host", "records.dir", "web.port"], strict=True
    ):
        assert line.startswith("failed") and fix in line


async def test_a_running_controller_is_recognised():
    async with ModelServer() as server:
        settings = settings_with(
            robot={"api": "console"}, camera={"source": "none"}, model={"base_url": server.url}
        )
        assert await asyncio.to_thread(is_alive, settings.web) is None
        async with Controller(settings) as controller:
            await controller.web.listening.wait()
            assert await asyncio.to_thread(is_alive, settings.web) is True
            assert "already running" in await report_of(surrounding_checks(settings))


@pytest.mark.slow
async def test_the_command_and_its_exit_codes(tmp_path):
    async def doctor(*lines, options=()):
        (tmp_path / "lab.toml").write_text("\n".join([*base, *lines]))
        command = ["-m", "robot_controller", "doctor", "--config", "lab.toml", *options]
        process = await asyncio.create_subprocess_exec(
            sys.executable, *command, stdout=-1, stderr=-2
        )
        output, _ = await process.communicate()
        assert b"Traceback" not in output
        return process.returncode, output.decode()

    with Mosquitto(tmp_path) as broker:
        async with (
            SimulatedFurhat(timing=Timing(speed=10), remote_port=None) as furhat,
            ModelServer(INSTANT, reply=sighted) as server,
        ):
            furhat.show(jpeg())
            base = [
                "robot.api = 'realtime'",
                *(f"robot.{name} = {port}" for name, port in furhat.ports.items()),
                f"model.base_url = '{server.url}'",
                f"web.port = {free_port()}",
                f"mqtt = {{host = '127.0.0.1', port = {broker.port}}}",
            ]
            code, output = await doctor(options=["--robot"])
            assert code == 0, output
            assert "passes messages" in output and "found   Behaviour" in output
            assert not (tmp_path / "records").exists()
            assert (await doctor("voice.name = 'Nobody'"))[0] == 1
            assert (await doctor("voice.nmae = 'Nobody'"))[0] == 2
            assert (await doctor("persona.file = 'absent.txt'"))[0] == 2
