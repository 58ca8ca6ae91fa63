"""A simulated Furhat, a paced model server and a visitor, around a system that runs as a process.

Everything is measured from outside, so that all systems are measured alike.
"""

import asyncio
import contextlib
import itertools
import json
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import hold_up, random_thing, read_clip
from robot_controller.concurrency import now
from robot_controller.simulator.furhat import SimulatedFurhat, Timing
from tests.support.model_server import ModelServer
from tests.support.running import free_port, running, until

_ADJECTIVES = "lovely curious fine clever cheerful splendid neat bold charming grand".split()
_NOUNS = "idea thing question story thought choice point remark notion topic".split()
_STARTS = "That sounds like|This must be|Now there is|You have got|Here we have".split("|")
_DEGREES = "really very rather truly most fairly".split()
_FIRST_SENTENCES = [
    f"{start} a {degree} {adjective} {noun}."
    for start, degree, adjective, noun in itertools.product(_STARTS, _DEGREES, _ADJECTIVES, _NOUNS)
]
random.Random(0).shuffle(_FIRST_SENTENCES)
_SUMMARY = "A person stands facing the robot in a bright room, gesturing and holding a small thing."


def scripted_reply(call):
    """No first sentence repeats, since the robot would have its sound cached."""
    if call.is_summary:
        return _SUMMARY if call.pictures else " ".join([_SUMMARY] * 3)
    first = _FIRST_SENTENCES[call.number % len(_FIRST_SENTENCES)]
    return f"{first} It brightens up the whole room. What do you like about it?"


@dataclass
class Turn:
    gap: float
    reaction: float | None
    """From the last word to the first change of gaze or LED."""
    saw_thing: bool
    answer_tokens: int
    all_tokens: int
    requests: int


class Stagehand:
    """Plays a clip to and fro, so that it has no cut, and draws in what the visitor holds up."""

    def __init__(self, robot, clip, size):
        self._rate = round(1 / robot.timing.frame_interval)
        frames = [
            cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
            for frame in read_clip(clip, self._rate)
        ]
        self._robot, self._frames = robot, frames + frames[-2:0:-1]
        self._thing, self._from, self._until = None, 0.0, 0.0

    def pick_thing(self, chance):
        """Any thing that a person could tell from what is behind it."""
        while True:
            thing = replace(random_thing(chance), shape=chance.choice(["square", "disc"]))
            if all(_difference(frame, thing) > 60 for frame in self._frames):
                return thing

    def hold_up(self, thing, seconds):
        self._thing, self._from, self._until = thing, now(), now() + seconds

    async def run(self):
        start = now()
        for index in itertools.count():
            frame = self._frames[index % len(self._frames)]
            if now() < self._until:
                frame = hold_up(frame, self._thing, now() - self._from)
            self._robot.show((await asyncio.to_thread(cv2.imencode, ".jpg", frame))[1].tobytes())
            await asyncio.sleep(start + (index + 1) / self._rate - now())


def _difference(frame, thing):
    core = frame[replace(thing, area=thing.area / 5).box(frame)]
    return np.linalg.norm(core.mean(axis=(0, 1)) - thing.colour)


def _shows(jpeg, thing):
    return _difference(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), thing) < 25


def toml_of(sections):
    return "\n".join(
        f"{section}.{key} = {json.dumps(value)}"
        for section, values in sections.items()
        for key, value in values.items()
    )


def controller(api="realtime", **sections):
    """A launcher for this project's service, with default settings but for `sections`."""

    def command(robot, model, folder):
        base = {
            "robot": {"api": api, **robot.ports},
            "model": {"base_url": model.url},
            "web": {"port": free_port()},
        }
        merged = {name: base.get(name, {}) | sections.get(name, {}) for name in base | sections}
        (folder / "settings.toml").write_text(toml_of(merged))
        return [sys.executable, "-m", "robot_controller", "run", "--config", "settings.toml"]

    return command


@dataclass
class Booth:
    robot: SimulatedFurhat
    model: ModelServer
    stagehand: Stagehand
    process: subprocess.Popen
    folder: Path
    started_in: float

    async def converse(self, utterances, seed=0, *, things=True):
        chance = random.Random(seed)
        return [await self._turn(text, chance, things) for text in utterances]

    async def _turn(self, text, chance, things):
        robot, calls = self.robot, self.model.calls
        first_call = len(calls)
        thing = things and await asyncio.to_thread(self.stagehand.pick_thing, chance)
        # Some things are put down again before the turn is over, and some during the answer.
        seconds, middle = chance.choice([1.0, 4.0]), len(text.split()) // 2 - 1

        def on_word(index):
            if things and index == middle:
                self.stagehand.hold_up(thing, seconds)

        await robot.pause_before_turn()
        with robot.subscribe() as actions:
            ended = (await robot.speak(text, on_word=on_word)).ended_at
            reacted = answer = None
            async with asyncio.timeout(30):
                async for action in actions:
                    if action.kind in ("gaze", "led") and action.at > ended:
                        reacted = reacted or action.at
                    if action.kind == "sound_started":
                        answer = next(
                            (c for c in calls[first_call:] if _opens(c, action.text)), None
                        )
                        if answer:
                            break
                gap = action.at - ended
                async for action in actions:
                    if action.kind == "sound_ended" and action.text.endswith("about it?"):
                        break
        await robot.until_listening()
        return Turn(
            gap=gap,
            reaction=reacted and reacted - ended,
            saw_thing=things and any(_shows(jpeg, thing) for jpeg in answer.pictures),
            answer_tokens=answer.prompt_tokens,
            all_tokens=sum(call.prompt_tokens for call in calls[first_call:]),
            requests=sum(not call.is_summary for call in calls[first_call:]),
        )


def _opens(call, spoken):
    return spoken.startswith(_FIRST_SENTENCES[call.number % len(_FIRST_SENTENCES)])


@contextlib.asynccontextmanager
async def booth(launcher, clip, seed=0, timing=None, reply=scripted_reply, size=(640, 480)):
    async with (
        SimulatedFurhat(seed=seed, timing=timing or Timing()) as robot,
        ModelServer(reply=reply) as model,
    ):
        stagehand = Stagehand(robot, clip, size)
        with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w+") as log:
            folder = Path(name)
            async with running(stagehand.run()):
                start = now()
                process = subprocess.Popen(
                    launcher(robot, model, folder),
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
                try:
                    await until(lambda: robot.listening, timeout=60)
                    started_in = now() - start
                    await asyncio.sleep(2)
                    yield Booth(robot, model, stagehand, process, folder, started_in)
                except TimeoutError:
                    print(Path(name, "log").read_text()[-3000:], file=sys.stderr)
                    raise
                finally:
                    process.terminate()
                    await asyncio.to_thread(process.wait, 30)
