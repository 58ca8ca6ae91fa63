"""How soon a command through each interface reaches the robot, early and late in a visit.

A time runs from sending `say` until the simulated robot is asked to speak. With a photo, it starts
as that is sent, and `say` follows once it has been read. The times of MQTT and ROS include a real
Mosquitto and a real rclpy node, which `.ci/ros` installs.
"""

import argparse
import asyncio
import base64
import contextlib
import functools
import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL, PIPE

import aiohttp

from benchmarks.attachments import photo
from benchmarks.booth import console_link, web_settings
from benchmarks.ros_camera import isolate
from benchmarks.tables import table
from robot_controller.commands import parse_command
from robot_controller.concurrency import now
from robot_controller.simulator.furhat import Timing
from tests.support.broker import Mosquitto
from tests.support.hall import SCENES, open_hall
from tests.support.model_server import INSTANT
from tests.support.ros import rclpy_peer
from tests.support.running import until
from tests.support.services import in_process

SHORT_VISIT = 5
SHORT, LONG = "We close soon.", ("We close in a little while. " * 150)[:4000]
PAYLOADS = {
    "3 words": (SHORT, False, 7),
    "4,000 characters": (LONG, False, 7),
    "a 12-megapixel photo": (SHORT, True, 3),
}
"""The text, whether a photo comes first, and the number of rounds."""
_PHOTO = Path("photo.jpg")


class Library:
    def __init__(self, controller):
        self._controller = controller

    async def send(self, command, **arguments):
        await self._controller.send(parse_command({"command": command, **arguments}))

    async def attach(self, jpeg):
        await self.send("attach", source=_PHOTO.name, data=jpeg)


class Terminal:
    """It carries out each line before it reads the next."""

    def __init__(self, process):
        self._process = process

    async def send(self, command, text=""):
        line = text if command == "hear" else f"/{command} {text}"
        self._process.stdin.write(f"{line}\n".encode())

    async def attach(self, jpeg):
        await self.send("load", str(_PHOTO.absolute()))


class WebConsole:
    def __init__(self, http, link):
        self._http, self._link = http, link

    async def send(self, command, **arguments):
        await self._http.post(f"{self._link}commands", json={"command": command, **arguments})

    async def attach(self, jpeg):
        await self._http.post(f"{self._link}attachments?name={_PHOTO}", data=jpeg)

    async def opening(self):
        """How long a new console waits for the visit so far, and its size."""
        began = now()
        async with self._http.ws_connect(f"{self._link}events", max_msg_size=0) as socket:
            size = len(await socket.receive_str())
            return f"{1e3 * (now() - began):.1f} ms for {size / 1e3:,.0f} kB"


class Topics:
    """MQTT or ROS. `results()` gives all that has come on `result`."""

    def __init__(self, publish, results):
        self._publish, self._results = publish, results

    async def send(self, command, **arguments):
        await self._publish(json.dumps({"command": command, **arguments}))

    async def attach(self, jpeg):
        before = len(self._results())
        await self.send("attach", source=_PHOTO.name, data=base64.b64encode(jpeg).decode())
        (result,) = await until(lambda: self._results()[before:])
        assert result["ok"], result


async def over_ros(peer):
    async def publish(text):
        peer.tell("publish", topic="/robot_controller/command", text=text)

    peer.tell("subscribe", topic=(result := "/robot_controller/result"))
    topics = Topics(publish, lambda: list(map(json.loads, peer.seen[result])))
    async with asyncio.timeout(60):
        while not peer.seen[result]:  # until the two have found each other
            await topics.send("stop")
            await asyncio.sleep(0.5)
    return topics


@contextlib.asynccontextmanager
async def with_terminal(settings_file):
    command = sys.executable, "-m", "robot_controller", "run", "--config", settings_file
    process = await asyncio.create_subprocess_exec(
        *command, "--participant", "P1", stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
    )
    try:
        yield Terminal(process)
    finally:
        process.terminate()
        await process.wait()


async def until_asked_to_speak(robot, sending):
    with robot.subscribe() as actions:
        began = now()
        async with asyncio.timeout(60):
            await sending
            return await anext(each.at async for each in actions if each.kind == "say") - began


async def chat(hall, interface, turns):
    """Typed turns, with a new scene in every tenth."""
    for turn in turns:
        hall.scene = turn // 10 * 21 % SCENES
        line = f"Let me tell you about thing number {turn}, which I saw on the way here today."
        await until_asked_to_speak(hall.robot, interface.send("hear", text=line))
        await until(lambda: hall.robot.awaits_turn)


async def median_ms(robot, interface, jpeg, text, with_photo, rounds):
    async def send():
        if with_photo:
            await interface.attach(jpeg)
        await interface.send("say", text=text)

    seconds = []
    for _ in range(rounds):
        seconds.append(await until_asked_to_speak(robot, send()))
        await interface.send("stop")
        await until(lambda: robot.awaits_turn)
        await asyncio.sleep(0.06)  # MQTT and ROS take twenty of a command in a second
    return f"{1e3 * statistics.median(seconds):.1f}"


@contextlib.asynccontextmanager
async def quick_hall(name):
    Path(name).mkdir()
    timing = Timing(synthesis=0, robot_word=0.0005)
    async with open_hall("realtime", Path(name).absolute(), timing=timing) as hall:
        hall.model.pace = INSTANT
        yield hall


async def measure(turns, with_ros):
    _PHOTO.write_bytes(jpeg := photo())
    cells, openings, web = {}, [], web_settings()

    async def visit(hall, interfaces):
        await until(lambda: hall.robot.awaits_turn, 120)
        for start, end in itertools.pairwise((0, SHORT_VISIT, turns)):
            await chat(hall, next(iter(interfaces.values())), range(start, end))
            if console := interfaces.get("Web console"):
                openings.append(f"{await console.opening()} at turn {end}")
            for (name, interface), payload in itertools.product(interfaces.items(), PAYLOADS):
                figure = await median_ms(hall.robot, interface, jpeg, *PAYLOADS[payload])
                cells.setdefault(name, {}).setdefault(payload, []).append(figure)

    async with quick_hall("library") as hall, hall.served(in_process) as service:
        await (library := Library(service.controller)).send("new_visit", participant="P1")
        await visit(hall, {"Library": library})

    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        hall = await enter(quick_hall("process"))
        broker = stack.enter_context(Mosquitto(hall.folder))
        watcher = await enter(broker.watch())
        mqtt, ros = broker.settings | {"commands": True}, {"enabled": with_ros, "commands": True}
        interfaces = {
            "Terminal": await enter(hall.served(with_terminal, web=web, mqtt=mqtt, ros=ros)),
            "Web console": WebConsole(
                await enter(aiohttp.ClientSession(raise_for_status=True)), console_link(web)
            ),
            "MQTT": Topics(watcher.publish, functools.partial(watcher.on, "result")),
        }
        await watcher.status_becomes("online")
        if with_ros:
            interfaces["ROS 2"] = await over_ros(await enter(rclpy_peer()))
        await visit(hall, interfaces)

    print(f"Median milliseconds at turn {SHORT_VISIT}; at turn {turns}. The photo has", end=" ")
    print(f"{len(jpeg) / 1e6:.1f} MB.")
    rows = ([name, *map("; ".join, row.values())] for name, row in cells.items())
    table(["Interface", *PAYLOADS], rows)
    print("\nOpening the web console:", "; ".join(openings))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=500, help="of the long visit")
    parser.add_argument("--without-ros", action="store_true")
    options = parser.parse_args()
    if not options.without_ros:
        isolate(__spec__.name)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        asyncio.run(measure(options.turns, not options.without_ros))


if __name__ == "__main__":
    main()
