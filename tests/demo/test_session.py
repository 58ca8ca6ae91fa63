import asyncio
import contextlib
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from robot_controller.commands import Hear, Pause, Resume
from robot_controller.config.camera import CameraSettings
from robot_controller.config.loading import load_settings
from robot_controller.demo import session
from robot_controller.demo.camera import DemoCamera
from robot_controller.errors import CommandError
from robot_controller.events import EventBus, HealthChanged
from robot_controller.models.base import Model
from robot_controller.simulator.furhat import SimulatedFurhat, Timing
from robot_controller.vision.capture import CameraError
from robot_controller.vision.eyes import Eyes
from tests.support.console import is_about, jpeg
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import free_port, running, until


@contextlib.asynccontextmanager
async def demo(api="realtime", source="none", in_browser=False, reply="Indeed."):
    furhat = SimulatedFurhat(timing=Timing(speed=20))
    async with ModelServer(INSTANT, reply=lambda call: reply) as model:
        settings = load_settings(
            model={"base_url": model.url},
            web={"enabled": False},
            camera={"source": source, "timeout": 1},
            expression={"fillers": False},
        )
        async with session.demo_controller(
            settings, furhat, api, in_browser=in_browser
        ) as controller:
            yield controller, furhat, model


@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_words_typed_while_the_model_loads_are_answered_once_it_has(api, monkeypatch):
    loaded = asyncio.Event()
    monkeypatch.setattr(Model, "ready", lambda self: loaded.wait())
    async with demo(api) as (controller, furhat, model), running(controller.run()):
        typed = asyncio.create_task(controller.send(Hear(text="Zoë here.")))
        await until(lambda: "robot" in controller.events.health)
        assert not furhat.listening
        loaded.set()
        await typed
        await controller.settled()
        assert furhat.said == ["Indeed."]
        assert "Zoë here." in model.calls[-1].text


@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_words_that_the_robot_has_just_said_are_not_taken_for_its_echo(api):
    async with (
        demo(api, reply="Nice to see you.") as (controller, furhat, _),
        controller,
    ):
        for text in ("Hi", "Nice to see you"):
            await controller.send(Hear(text=text))
            await controller.settled()
        assert furhat.said == 2 * ["Nice to see you."]


async def test_a_dark_camera_gets_no_advice_about_a_real_robot():
    async with demo(source="auto", in_browser=True) as (controller, furhat, _):
        with controller.events.subscribe() as events:
            async with controller:
                health = controller.events.health
                furhat.show(jpeg("red"))
                await until(lambda: "camera" in health and health["camera"].ok)
                furhat.set_camera("dead")
                await until(lambda: not health["camera"].ok)
            faults = [e for e in events.drain() if isinstance(e, HealthChanged) and not e.ok]
    assert {e.detail[:18] for e in faults if e.component == "camera"} == {"Nothing to see yet"}


@pytest.mark.looptime
async def test_footage_that_fails_gives_its_own_reason():
    class Broken:
        async def frames(self):
            raise CameraError("The clip is gone.")
            yield

    class Robot:
        async def frames(self):
            await asyncio.Event().wait()
            yield

    bus = EventBus()
    eyes = Eyes(CameraSettings(source="robot"), Robot(), bus)
    async with running(DemoCamera(None, bus, eyes, Broken(), wants_webcam=False).run(), eyes.run()):
        await until(lambda: "camera" in bus.health)
    assert bus.health["camera"].detail == "The clip is gone."


async def test_a_pause_refuses_words_and_releases_the_webcam(monkeypatch):
    class Webcam:
        on = False

        async def frames(self):
            self.on = True
            try:
                while True:
                    yield jpeg("red")
            finally:
                self.on = False

    webcam = Webcam()
    monkeypatch.setattr(session, "open_source", lambda source: webcam)
    async with demo(source="auto") as (controller, _, _), controller:
        await until(lambda: webcam.on)
        await controller.send(Pause())
        await until(lambda: not webcam.on)
        with pytest.raises(CommandError, match="paused"):
            await controller.send(Hear(text="Hello?"))
        await controller.send(Resume())
        await until(lambda: webcam.on)


async def test_without_a_webcam_the_terminal_says_that_it_is_blind(monkeypatch, capsys):
    class Missing:
        async def frames(self):
            raise CameraError("None.")
            yield

    monkeypatch.setattr(session, "open_source", lambda source: Missing())
    async with demo(source="auto") as (controller, _, _):
        assert controller.settings.camera.source == "none"
    assert "talks without seeing" in capsys.readouterr().err


@pytest.mark.looptime
async def test_the_newest_source_is_seen_and_a_silent_one_goes_dark():
    class Robot:
        seen = state = None

        def show(self, frame):
            self.seen = frame

        def set_camera(self, state):
            self.state = state

    robot = Robot()
    camera = DemoCamera(robot, EventBus(), SimpleNamespace(), None, wants_webcam=True)
    async with running(camera.run()):
        camera.show(b"second tab", since=2)
        camera.show(b"first tab", since=1)
        assert (robot.seen, robot.state) == (b"second tab", "live")
        await asyncio.sleep(5)
        assert robot.state == "dead"
        camera.show(b"first tab", since=1)
        assert (robot.seen, robot.state) == (b"first tab", "live")


@pytest.mark.slow
@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_the_command_answers_piped_lines_about_the_footage_and_exits(api, tmp_path):
    def reply(call):
        return "Red." if call.pictures and is_about(call.pictures[-1], "red") else "Unseen."

    (tmp_path / "view.jpg").write_bytes(jpeg("red"))
    async with ModelServer(INSTANT, reply=reply) as model:
        (tmp_path / "demo.toml").write_text(
            f'model.base_url = "{model.url}"\nweb.port = {free_port()}\nexpression.fillers = false'
        )
        command = ["demo", "--config", "demo.toml", "--video", "view.jpg", "--api", api]
        done = await asyncio.to_thread(
            subprocess.run,
            [sys.executable, "-m", "robot_controller", *command],
            input="\ufeffWhat colour is this?\r\n\r\nAre you sure?\r\n".encode(),
            capture_output=True,
            env=os.environ | {"DISPLAY": ":0", "BROWSER": "true"},
            timeout=100,
        )
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode().splitlines()[1:] == [
        "Visitor: What colour is this?",
        "Robot: Red.",
        "Visitor: Are you sure?",
        "Robot: Red.",
    ]
    assert f"{api.title()} API".encode() in done.stderr
