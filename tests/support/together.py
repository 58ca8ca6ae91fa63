"""The controller as its settings build it, and the simulator, over sockets under virtual time."""

import asyncio
import contextlib
import json
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from aiohttp import web

from robot_controller.app import Controller
from robot_controller.config.settings import Settings
from robot_controller.models.base import ToolCall
from robot_controller.simulator.furhat import STREAMED, SimulatedFurhat
from tests.support.realtime_server import RATE, RealtimeServer, sound_of, words_in
from tests.support.rehearsal import ScriptedModel, Watched, without_threads
from tests.support.running import running, until
from tests.support.speech_server import speech_server, wav_header

over_sockets = pytest.mark.looptime(noop_cycles=6)
VOICES = ("robot", "own", "speech model")
"""Who makes the sound of an answer."""
THANKS, HOLD_ON, BOOKED = "I see, thank you kindly.", "Just a second.", "That is all arranged."


class Bookings:
    """A slow tool, and the replies of a model that calls it when it is asked to book."""

    def __init__(self, seconds=3):
        self.made, self._seconds = 0, seconds

    async def book(self) -> str:
        """Book a tour."""
        self.made += 1
        return await asyncio.sleep(self._seconds, "ticket 417")

    def reply(self, call):
        if call.request.rounds:
            return BOOKED
        may_book = any(tool.name == "book" for tool in call.request.tools)
        # A speech model gets sound, whose words cannot be read here.
        is_asked = "book" in call.last.lower() or "<sound" in call.last
        return [HOLD_ON, ToolCall("1", "book", "{}")] if may_book and is_asked else THANKS


@dataclass
class Room(Watched):
    furhat: SimulatedFurhat
    model: ScriptedModel
    actions: list

    @property
    def aloud(self):
        """All the words that have come out of the loudspeaker, in any voice."""
        words, pcm = [], b""
        for action in self.actions:
            pcm += action.pcm
            if action.kind == "sound_ended":
                words.append(words_in(pcm) if pcm else action.text.replace(STREAMED, ""))
                pcm = b""
        return " ".join(filter(None, [*words, words_in(pcm)]))

    async def settle(self):
        await asyncio.sleep(1.2)
        async with asyncio.timeout(60):
            await self.controller.settled(or_approval=True)
        await asyncio.sleep(0.5)

    async def has_read(self, words):
        """Files are read by a process, which does not keep virtual time."""
        for _ in range(200):
            time.sleep(0.1)
            await self.send("new_visit")
            await self.send("hear", text=words)
            await self.settle()
            await self.send("end_visit")
            if self.turns[-1].pages:
                return
        raise TimeoutError

    async def begin(self, participant="P1", **arguments):
        await self.send("new_visit", participant=participant, **arguments)
        await self.settle()

    async def speak(self, text, **how):
        await until(lambda: self.furhat.awaits_turn)
        await self.furhat.speak(text, **how)

    async def exchange(self, text, **how):
        await self.speak(text, **how)
        await self.settle()


def recorded(kind):
    """The lines of that type in all records."""
    files = sorted(Path("records").rglob("*.jsonl"))
    lines = (json.loads(line) for file in files for line in file.read_text().splitlines())
    return [line for line in lines if line["type"] == kind]


@contextlib.asynccontextmanager
async def legible_voice():
    """A speech server whose sound `words_in` can read."""

    def answer():
        pcm = b"".join(map(sound_of, server.texts[-1].split()))
        return web.Response(body=wav_header(RATE, len(pcm)) + pcm, content_type="audio/wav")

    async with speech_server(answer=answer) as server:
        yield {"engine": "server", "base_url": server.url}


@contextlib.asynccontextmanager
async def together(reply=lambda call: THANKS, voice="robot", tools=(), furhat=None, **sections):
    """`voice` is one of `VOICES`. A `furhat` that is passed in can outlast the controller."""
    model, events, actions, crashes = ScriptedModel(reply), [], [], []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: crashes.append(context))

    async def collect(channel, into):
        async for item in channel:
            into.append(item)

    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        furhat = furhat or await enter(SimulatedFurhat(remote_port=None, feed_port=None))
        if voice == "own":
            sections["voice"] = await enter(legible_voice())
        elif voice == "speech model":
            sections["model"] = (await enter(RealtimeServer(model))).settings
        base = {
            "robot": {"api": "realtime", **furhat.ports},
            "camera": {"source": "none"},
            "web": {"enabled": False},
            "expression": {"fillers": False},
        }
        settings = Settings.model_validate(base | sections)
        own_model = None if voice == "speech model" else model
        controller = Controller(settings, model=own_model, tools=tools)
        stack.enter_context(without_threads())
        published = stack.enter_context(controller.events.subscribe())
        done = stack.enter_context(furhat.subscribe())
        await enter(running(collect(published, events), collect(done, actions)))
        await enter(controller)
        await asyncio.sleep(1)
        yield Room(controller, events, furhat, model, actions)
    assert not crashes
