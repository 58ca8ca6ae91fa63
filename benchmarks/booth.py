"""A simulated Furhat, a paced model server and a visitor, around a system that runs as a process.

Everything is measured from outside, so that all systems are measured alike.
"""

import asyncio
import contextlib
import itertools
import json
import math
import random
import secrets
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import hold_up, random_thing, read_clip
from benchmarks.utterances import Line
from robot_controller.concurrency import now
from robot_controller.simulator.actions import STREAMED
from robot_controller.simulator.furhat import SimulatedFurhat, Timing, Visitor
from tests.support.model_server import INSTANT, PROFILE, ModelServer
from tests.support.running import free_port, running, until

_PATIENCE = 10.0
"""A turn that has no answer after this many seconds, or was cut into, has an infinite gap."""


@dataclass
class Turn:
    line: Line
    gap: float
    reaction: float | None
    """From the last word to the first change of gaze or LED."""
    cut_into: bool
    """The robot spoke, or stopped listening, before the visitor had finished."""
    silences: list[float]
    """Between the sounds of the answer."""
    streamed: bool
    saw_thing: bool
    prompt: str = field(repr=False)
    """That of the request whose answer was spoken."""
    answer_tokens: int
    """What that request was billed for."""
    all_tokens: int
    """Billed for all requests, also summaries and discarded ones."""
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
        self._jpegs = [_jpeg(frame) for frame in self._frames]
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
            place = index % len(self._frames)
            jpeg = self._jpegs[place]
            if now() < self._until:
                frame = hold_up(self._frames[place], self._thing, now() - self._from)
                jpeg = await asyncio.to_thread(_jpeg, frame)
            self._robot.show(jpeg)
            await asyncio.sleep(start + (index + 1) / self._rate - now())


def _jpeg(frame):
    return cv2.imencode(".jpg", frame)[1].tobytes()


def _difference(frame, thing):
    core = frame[replace(thing, area=thing.area / 5).box(frame)]
    return np.linalg.norm(core.mean(axis=(0, 1)) - thing.colour)


def _shows(jpeg, thing):
    return _difference(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), thing) < 25


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def as_toml(sections):
    return "".join(f"{name} = {_toml(section)}\n" for name, section in sections.items())


def web_settings():
    """A `[web]` section from which the console's link follows."""
    return {"port": free_port(), "token": secrets.token_hex(16)}


def console_link(web):
    return "http://127.0.0.1:{port}/console/{token}/".format(**web)


def controller(api="realtime", *, participant=None, **sections):
    """A launcher for this project's service, with default settings but for `sections`."""

    def command(robot, model, folder):
        base = {
            "robot": {"api": api, **robot.ports},
            "model": {"base_url": model.url},
            "web": {"port": free_port()},
        }
        merged = sections | {name: base[name] | sections.get(name, {}) for name in base}
        (folder / "settings.toml").write_text(as_toml(merged))
        run = [sys.executable, "-m", "robot_controller", "run", "--config", "settings.toml"]
        return [*run, "--participant", participant] if participant else run

    return command


@dataclass
class Booth:
    robot: SimulatedFurhat
    model: ModelServer
    stagehand: Stagehand
    process: subprocess.Popen
    folder: Path
    started_in: float

    async def converse(self, lines, seed=0, *, things=True):
        """Each line is a `Line` or plain text."""
        chance = random.Random(seed)
        lines = (Line(line) if isinstance(line, str) else line for line in lines)
        return [await self._turn(line, chance, things) for line in lines]

    @contextlib.contextmanager
    def hurried(self, speed=10):
        """For the turns that only lead up to those that are measured."""
        pace = self.model.pace
        vars(self.robot.timing)["speed"], self.model.pace = speed, INSTANT
        try:
            yield
        finally:
            vars(self.robot.timing)["speed"], self.model.pace = 1, pace

    async def until_visitors_turn(self):
        """Wait out the visitor's pause, and start again if the robot says more during it."""
        while True:
            await until(lambda: self.robot.awaits_turn, timeout=60)
            since = now()
            await self.robot.pause_before_turn()
            if self.robot.awaits_turn and not self._since(since, "say", "sound_started"):
                return

    def _since(self, moment, *kinds):
        recent = itertools.takewhile(lambda each: each.at > moment, reversed(self.robot.actions))
        return [action for action in recent if action.kind in kinds][::-1]

    async def _turn(self, line, chance, things):
        robot, began, first_call = self.robot, now(), len(self.model.calls)
        thing = things and await asyncio.to_thread(self.stagehand.pick_thing, chance)
        # Some things are put down again before the turn is over, and some during the answer.
        seconds, middle = chance.choice([1.0, 4.0]), len(line.text.split()) // 2

        def hold_up_after(index):
            if things and index == middle - 1:
                self.stagehand.hold_up(thing, seconds)

        hold_up_after(-1)
        with robot.subscribe() as actions:
            spoken = await robot.speak(line.text, heard_as=line.heard_as, on_word=hold_up_after)
            ended = spoken.ended_at
            early = [each for each in self._since(began, "sound_started") if each.at < ended]
            cut_into, sound, answer = bool(early or spoken.lost), None, None
            if not cut_into:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE):
                        sound, answer = await self._answer(actions, first_call, spoken.word_ends[0])
        await self.until_visitors_turn()

        calls = self.model.calls[first_call:]
        edges = self._since(sound.at, "sound_ended", "sound_started") if sound else []
        reactions = self._since(ended, "gaze", "led")
        return Turn(
            line,
            gap=sound.at - ended if sound else math.inf,
            reaction=reactions[0].at - ended if reactions else None,
            cut_into=cut_into,
            silences=[on.at - off.at for off, on in zip(edges[::2], edges[1::2], strict=False)],
            streamed=bool(sound) and sound.text == STREAMED,
            saw_thing=bool(things and answer) and any(_shows(p, thing) for p in answer.pictures),
            prompt=answer.text if answer else "",
            answer_tokens=answer.billed_tokens if answer else 0,
            all_tokens=sum(call.billed_tokens for call in calls),
            requests=sum(not call.is_summary for call in calls),
        )

    async def _answer(self, actions, first_call, first_word):
        """The answer's first sound, and its request. Streamed sound has no text to tell it by."""
        async for action in actions:
            if action.kind == "sound_started":
                for call in reversed(self.model.calls[first_call:]):
                    first, stop, _ = call.sent.partition(".")
                    opens = action.text == STREAMED or action.text.startswith(first + stop)
                    if stop and opens and call.at > first_word and not call.is_summary:
                        return action, call
        raise AssertionError("The robot's actions never end.")


@contextlib.asynccontextmanager
async def booth(
    launcher,
    clip,
    seed=0,
    *,
    timing=None,
    quirks=(),
    pace=PROFILE,
    size=(640, 480),
    starting=None,
):
    """`starting` is a lock that is held until the system listens, since starting is hard work."""
    async with (
        SimulatedFurhat(seed=seed, timing=timing or Timing(), quirks=quirks) as robot,
        ModelServer(pace, seed=seed) as model,
        contextlib.AsyncExitStack() as exits,
    ):
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        log = exits.enter_context((folder / "log").open("w"))
        try:
            with starting or contextlib.nullcontext():
                stagehand = Stagehand(robot, clip, size)
                await exits.enter_async_context(running(stagehand.run()))
                command, start = launcher(robot, model, folder), now()
                process = subprocess.Popen(
                    command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
                exits.push_async_callback(asyncio.to_thread, process.wait, 30)
                exits.callback(process.terminate)
                await until(lambda: robot.listening or process.poll() is not None, timeout=120)
                stand = Booth(robot, model, stagehand, process, folder, now() - start)
            if process.returncode is not None:
                raise ChildProcessError("The system stopped as it started.")
            robot.set_people(Visitor("visitor"))
            with contextlib.suppress(TimeoutError):  # The peers greet nobody.
                await until(lambda: robot.did("sound_started"), _PATIENCE)
            await stand.until_visitors_turn()
            yield stand
        except (TimeoutError, ChildProcessError):
            print((folder / "log").read_text()[-3000:], file=sys.stderr)
            raise
