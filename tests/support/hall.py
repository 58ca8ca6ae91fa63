"""A simulated robot and model servers on loopback, and a visitor, around the whole service."""

import asyncio
import contextlib
import functools
import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from robot_controller.concurrency import now
from robot_controller.simulator.furhat import SimulatedFurhat, Timing
from tests.support.model_server import PROFILE, ModelServer
from tests.support.running import free_port, running, until
from tests.support.services import Service, in_process

APIS = ("realtime", "remote")
SCENES = 64
FILLERS = ("Hmm.", "Let me see.", "One moment.")
_SHADES = np.array([40, 100, 160, 220])


@functools.lru_cache(maxsize=16)
def footage(scene):
    """A figure before a wall whose colour gives the scene's number, with a sensor's noise."""
    view = np.empty((240, 320, 3), np.float32)
    view[:] = _SHADES[[scene % 4, scene // 4 % 4, scene // 16]]
    view[80:, 120:200] = 5
    noises = np.random.default_rng(scene).normal(0, 1.5, (7, 15, 20, 3)).astype(np.float32)
    frames = (view + cv2.resize(noise, (320, 240)) for noise in noises)
    return [cv2.imencode(".jpg", f.clip(0, 255).astype(np.uint8))[1].tobytes() for f in frames]


def scene_in(jpeg):
    wall = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[:20].mean(axis=(0, 1))
    return int(np.abs(wall[:, None] - _SHADES).argmin(axis=1) @ [1, 4, 16])


@dataclass
class Exchange:
    turn: dict
    """As the service reported it."""
    said: list
    """Without fillers."""
    first_word: float
    """Seconds from the visitor's last word to any sound."""
    gap: float
    """The same, to a sound that was no filler."""


@dataclass
class Hall:
    robot: SimulatedFurhat
    model: ModelServer
    fallback: ModelServer
    api: str
    folder: Path
    scene: int = 0
    web_port: int = field(default_factory=free_port)
    service: Service = field(default_factory=Service)

    @contextlib.asynccontextmanager
    async def served(self, way=in_process, *, fallback=False, **sections):
        """Run the service. It is told of nothing but this hall's servers."""
        base = {
            "robot": {"api": self.api, **self.robot.ports},
            "camera": {"source": "robot"},
            "model": {"base_url": self.model.url},
            "web": {"port": self.web_port},
            "records": {"dir": "records"},
        }
        if fallback:
            base["fallback_model"] = {"base_url": self.fallback.url}
        file = self.folder / "settings.toml"
        file.write_text(
            "".join(
                f"{name}.{key} = {json.dumps(value)}\n"
                for name in base | sections
                for key, value in (base.get(name, {}) | sections.get(name, {})).items()
            )
        )
        async with way(file) as self.service:
            yield self.service

    async def film(self):
        for number in itertools.count():
            frames = footage(self.scene)
            self.robot.show(frames[number % len(frames)])
            await asyncio.sleep(self.robot.timing.frame_interval / 2)

    async def ready(self, timeout=30):
        await until(lambda: self.robot.awaits_turn and self.service.is_well("camera"), timeout)

    async def show(self, scene):
        """Change the scene, and wait until a service in this process has taken it in."""
        self.scene = scene
        async with asyncio.timeout(30):
            while not (jpeg := await self.service.preview()) or scene_in(jpeg) != scene:
                await asyncio.sleep(0.02)

    async def ask(self, text):
        """The visitor speaks once the robot listens, and hears it out."""
        turns = len(self.service.logged("turn_finished"))
        await until(lambda: self.robot.awaits_turn)
        began = now()
        ended = (await self.robot.speak(text)).ended_at
        turn, *_ = await until(lambda: self.service.logged("turn_finished")[turns:])
        sounds = self.sounds_since(began)
        answer = [sound for sound in sounds if sound.text not in FILLERS]

        def delay(sounds):
            return sounds[0].at - ended if sounds else float("inf")

        return Exchange(turn, [sound.text for sound in answer], delay(sounds), delay(answer))

    def sounds_since(self, moment):
        return [a for a in self.robot.actions if a.kind == "sound_started" and a.at >= moment]

    @property
    def last_request(self):
        return next(call for call in reversed(self.model.calls) if not call.is_summary)

    @property
    def scenes_shown(self):
        return [scene_in(jpeg) for jpeg in self.last_request.pictures]


@contextlib.asynccontextmanager
async def open_hall(api, folder, *, speed=1, timing=None, **options):
    timing, pace = timing or Timing(speed=speed), PROFILE.scaled(1 / speed)
    async with (
        SimulatedFurhat(timing=timing, **options) as robot,
        ModelServer(pace) as model,
        ModelServer(pace) as fallback,
    ):
        hall = Hall(robot, model, fallback, api, Path(folder))
        async with running(hall.film()):
            yield hall
