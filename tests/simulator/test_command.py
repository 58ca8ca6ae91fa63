import asyncio
import contextlib
import io
import re
import socket
import sys

import pytest
from PIL import Image

from robot_controller.config.robot import RobotSettings
from robot_controller.errors import ControllerError
from robot_controller.events import EventBus
from robot_controller.robots.base import PeopleSeen, Transcript
from robot_controller.robots.connecting import open_connection
from robot_controller.robots.furhat import Furhat
from robot_controller.simulator.furhat import SimulatedFurhat
from robot_controller.simulator.terminal import Player
from tests.support.furhat import connected, jpeg
from tests.support.running import running, until


@contextlib.asynccontextmanager
async def simulate(*flags, lines):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "robot_controller", "simulate", "--api", "realtime"),
        *("--realtime-port", "0", "--speed", "20", *flags),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        process.stdin.write(lines)
        process.stdin.close()
        port = re.search(rb"port (\d+)", await process.stdout.readline())[1]
        yield process, Furhat(RobotSettings(api="realtime", realtime_port=int(port)), EventBus())
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def parrot(robot):
    robot.listen(True)
    async for event in robot.events():
        if isinstance(event, Transcript) and event.final and event.text:
            await robot.say(f"You said {event.text}")


@pytest.mark.slow
async def test_piped_lines_take_turns_with_the_robot():
    async with (
        simulate(lines=b"\xef\xbb\xbfHello!\r\n\r\nBye.") as (process, robot),
        running(robot.run(), parrot(robot)),
    ):
        output = (await process.stdout.read()).decode()
        assert await process.wait() == 0
    assert output.splitlines() == [
        "Visitor: Hello!",
        "Robot: You said Hello!",
        "Visitor: Bye.",
        "Robot: You said Bye.",
    ]


@pytest.mark.slow
async def test_without_input_it_serves_its_video_until_stopped():
    Image.new("RGB", (1280, 960), "yellow").save("view.png")
    async with (
        simulate("--video", "view.png", lines=b"") as (process, robot),
        running(robot.run()),
        contextlib.aclosing(robot.frames()) as frames,
    ):
        assert Image.open(io.BytesIO(await anext(frames))).size == (640, 480)
        process.terminate()
        assert await process.wait() == 0


async def test_commands_act_on_the_room_and_bad_ones_are_named(capsys):
    async def lines():
        people = ("/arrive 2.5", "/ARRIVE", "/arrive near")
        for line in (*people, "/wait 0", "/wait nan", "/camera DEAD", "/x"):
            yield line

    async with connected("realtime") as rig:
        await Player(rig.simulated, interactive=True).play(lines())
        await until(lambda: any(len(seen.people) == 2 for seen in rig.of(PeopleSeen)))
        assert [person.distance for person in rig.of(PeopleSeen)[-1].people] == [1, 2.5]
        rig.simulated.show(jpeg("unseen"))
        async with open_connection(rig.simulated.settings(), "realtime") as connection:
            messages = []
            with connection.link.receiving(messages.append):
                await connection.link.send("camera.once")
                await connection.voices()  # answered after the frame, if there were one
        assert [message["type"] for message in messages] == ["response.voice.status"]
    complaints = re.findall("Cannot do (.*)", capsys.readouterr().err)
    assert complaints == ["/arrive near", "/wait nan", "/x"]


@pytest.mark.parametrize("port", ["realtime_port", "remote_port", "feed_port"])
async def test_a_port_in_use_is_named(port, no_leaked_tasks):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        number = taken.getsockname()[1]
        with pytest.raises(ControllerError, match=f"Port {number}, .* is in use"):
            async with SimulatedFurhat(**{port: number}):
                pass
