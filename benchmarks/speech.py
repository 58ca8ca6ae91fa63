"""What we add to a speech model's answer, and the pictures that it holds over a long visit.

python -m benchmarks.speech [--turns 100] [--think-ahead]

The paced server, the simulated robot and the controller share this process, and talk over sockets.
"""

import argparse
import asyncio
import itertools

import numpy as np

from robot_controller import events
from robot_controller.app import Controller
from robot_controller.commands import parse_command
from robot_controller.config.settings import Settings
from robot_controller.content import pictures_in
from robot_controller.simulator.furhat import SimulatedFurhat, Timing
from tests.support.hall import SCENES, footage
from tests.support.realtime_server import RATE, RealtimeServer, sound_of
from tests.support.rehearsal import ScriptedModel
from tests.support.running import running, until

QUESTION = "What is this?"


async def measure(turns, think_ahead):
    added, gaps, pictures, scene = [], [], [], 0

    async def film():
        for number in itertools.count():
            frames = footage(scene * 21 % SCENES)
            robot.show(frames[number % len(frames)])
            await asyncio.sleep(0.05)

    async with (
        RealtimeServer(ScriptedModel(lambda call: "Lovely.")) as server,
        SimulatedFurhat(timing=Timing(stream=0)) as robot,
        running(film()),
    ):
        settings = {
            "robot": {"api": "realtime", **robot.ports},
            "camera": {"source": "robot"},
            "model": server.settings,
            "turns": {"think_ahead": think_ahead},
            "expression": {"fillers": False},
            "web": {"enabled": False},
            "records": {"enabled": False},
        }
        async with Controller(Settings.model_validate(settings)) as controller:
            await controller.send(parse_command({"command": "new_visit", "participant": "P1"}))
            for scene in range(turns):  # noqa: B007
                await until(lambda: robot.awaits_turn)
                await asyncio.sleep(0.6)
                with controller.events.subscribe() as news:
                    pcm = b"".join(map(sound_of, QUESTION.split()))
                    ended = (await robot.play(pcm, RATE, QUESTION)).ended_at
                    await anext(e async for e in news if isinstance(e, events.TurnFinished))
                sounded = next(a.at for a in reversed(robot.actions) if a.kind == "sound_started")
                added.append(sounded - server.first_sounds[-1])
                gaps.append(sounded - ended)
                pictures.append(len(pictures_in(server.held)))
    as_sound = sum("<sound" in call.last for call in server.model.replies)
    print(f"{as_sound} of {len(server.model.replies)} requests had the question as sound")
    for name, values in (("first sound, server to robot", added), ("gap", gaps)):
        median, p95, most = 1000 * np.percentile(values, [50, 95, 100])
        print(f"{name}: median {median:.1f} ms, p95 {p95:.1f} ms, most {most:.1f} ms")
    print(f"pictures held: {pictures[9]} at turn 10, {pictures[-1]} at turn {turns}")
    print(f"at most {max(pictures[:10])} in the first ten turns, {max(pictures[-10:])} in the last")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument(
        "--think-ahead", action="store_true", help="a draft's sound then waits for the turn's end"
    )
    arguments = parser.parse_args()
    asyncio.run(measure(max(10, arguments.turns), arguments.think_ahead))
