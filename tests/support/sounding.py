"""A scripted robot that also streams sound, of the kind that `realtime_server` can read."""

import asyncio
import contextlib

import pytest

from robot_controller.concurrency import now, wait_at_most
from robot_controller.robots import base as robots
from tests.support.realtime_server import RealtimeServer, sound_of, words_in
from tests.support.rehearsal import ROBOT_WORD, ScriptedModel, ScriptedRobot, rehearsal

over_sockets = pytest.mark.looptime(noop_cycles=6)
"""Virtual time that leaves loopback sockets the time to deliver."""

_CHUNK = 0.1


class SoundingRobot(ScriptedRobot):
    in_the_air = ""
    """The word that its microphone picks up now."""
    streaming = 0
    plays_sound = True

    def connect(self):
        self.connected = True
        gestures = frozenset({"Smile", "Nod"})
        abilities = robots.Abilities(True, gestures, plays_sound=self.plays_sound)
        self.channel.put(robots.Connected(abilities))

    async def sound(self, sample_rate):
        self.streaming += 1
        try:
            while True:
                word = self.in_the_air
                await asyncio.sleep(_CHUNK)
                if self.connected:
                    yield robots.Sound(sound_of(word, _CHUNK), sound_of("", _CHUNK))
        finally:
            self.streaming -= 1

    async def play(self, clip):
        status, spoken, length = self.status(), [], len(sound_of(""))
        self._hushed.clear()
        if not self.connected or await wait_at_most(self._hushed, 0.05):
            self.handed.append(("", status))
            return ""
        self.channel.put(robots.SoundStarted())
        began = now()
        try:
            while pcm := await self._next(clip, len(spoken) * length, length):
                self.channel.put(robots.WordReached(len(spoken)))
                spoken.append(word := words_in(pcm))
                self.in_the_air = word
                if await wait_at_most(self._hushed, ROBOT_WORD):
                    break
        finally:
            self.in_the_air, text = "", " ".join(clip.text.split())
            self.handed.append((text, status))
            self.log += [(began, "sound", text), (began, "played", " ".join(spoken))]
            self.log.append((now(), "said", " ".join(spoken)))
        return " ".join(spoken)

    async def _next(self, clip, start, length):
        while len(clip.pcm) <= start and clip.state == "growing":
            if await wait_at_most(self._hushed, 0.05):
                return b""
        return bytes(clip.pcm[start : start + length])

    async def hear(self, text, *, sounds_like=None, pace=0.3, **how):
        """The recogniser reports `text`, whatever it `sounds_like`."""
        recognising = asyncio.ensure_future(super().hear(text, pace=pace, **how))
        for self.in_the_air in (sounds_like or text).split():
            await asyncio.sleep(pace)
        self.in_the_air = ""
        return await recognising


@contextlib.asynccontextmanager
async def speech_rehearsal(
    script=None, robot=None, functions=(), *, detects=False, model=(), **sections
):
    """A rehearsal whose scripted model is behind a Realtime server, which is its `server`."""
    async with RealtimeServer(script or ScriptedModel(), detects=detects) as server:
        sections["model"] = server.settings | dict(model)
        robot = robot or SoundingRobot()
        async with rehearsal(server.model, robot, functions, **sections) as scene:
            scene.server = server
            yield scene
