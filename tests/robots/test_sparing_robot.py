"""A Realtime robot that shares no code with the simulator, and answers as little as it can."""

import asyncio
import base64
import contextlib
import json
from dataclasses import replace

from websockets.asyncio.server import serve

from robot_controller.audio.voices import OwnVoices
from robot_controller.config.robot import RobotSettings
from robot_controller.config.settings import Settings
from robot_controller.config.voice import VoiceSettings
from robot_controller.events import EventBus
from robot_controller.robots.base import Disconnected, Setup, SoundStarted
from robot_controller.robots.furhat import Furhat
from tests.support.furhat import EAGER, in_virtual_time, jpeg
from tests.support.running import running, until
from tests.support.speech_server import speech_server

HASTY = replace(EAGER, answer=0.5, synthesis=0.1)
PATIENT = replace(EAGER, answer=3600, heartbeat=3600)


class Sparing:
    """It never sends `listen.start`, `speak.start`, users, a voice list or a system status."""

    def __init__(self, current_voice):
        self.requests, self.events, self.current_voice = [], [], current_voice

    def asked(self, name):
        return [each for each in self.requests if each["type"] == f"request.{name}"]

    def saw(self, kind):
        self.events += self.robot.events().drain()
        return any(isinstance(event, kind) for event in self.events)

    async def reply(self, name, request, **fields):
        echo = {"request_id": request["request_id"]} if "request_id" in request else {}
        await self.socket.send(json.dumps({"type": f"response.{name}"} | echo | fields))

    async def talk(self, socket):
        self.socket = socket
        async for text in socket:
            self.requests.append(request := json.loads(text))
            match request["type"].removeprefix("request."):
                case "auth":
                    await self.reply("auth", request, access=True)
                case "voice.status" if self.current_voice:
                    await self.reply("voice.status", request, voice_id=self.current_voice)
                case "face.status":
                    await self.reply("face.status", request, face_id="adult - Alex")
                case "camera.start":
                    await self.reply("camera.data", {}, image=base64.b64encode(jpeg("")).decode())


@contextlib.asynccontextmanager
async def sparing(patience, voice=None, current_voice=None, speech=None):
    mock = Sparing(current_voice)
    async with serve(mock.talk, "127.0.0.1", 0) as server:
        settings = RobotSettings(api="realtime", realtime_port=server.sockets[0].getsockname()[1])
        voices = OwnVoices(Settings(), EventBus(), patience=30)
        mock.robot = Furhat(settings, EventBus(), patience, voices)
        mock.robot.set_up(Setup("en-US", voice, speech=speech))
        mock.robot.listen(True)
        async with running(mock.robot.run()):
            await until(lambda: mock.asked("listen.start"))
            yield mock


@in_virtual_time
async def test_the_listen_and_the_connection_last_and_the_voice_is_asked_for():
    async with sparing(replace(HASTY, heartbeat=0.15), "Amy") as mock:
        await until(lambda: len(mock.asked("face.status")) >= 3 and mock.asked("voice.config"))
        assert len(mock.asked("listen.start")) == len(mock.asked("auth")) == 1
        assert not mock.saw(Disconnected)
        assert mock.asked("voice.config")[0]["name"] == "Amy"


@in_virtual_time
async def test_speech_of_unknown_start_is_neither_cut_off_nor_listened_to():
    text = "This takes longer than the wait for the synthesis. " * 5
    async with sparing(replace(PATIENT, synthesis=0.05)) as mock:
        saying = asyncio.create_task(mock.robot.say(text))
        (request,) = await until(lambda: mock.asked("speak.text"))
        await asyncio.sleep(0.15)
        await mock.reply("listen.end", mock.asked("listen.start")[0], cause="robot_speak")
        await until(lambda: mock.saw(SoundStarted))
        await asyncio.sleep(0.1)
        assert len(mock.asked("listen.start")) == 1
        await mock.reply("speak.end", request, text=text)
        assert await saying == text
        assert not mock.asked("speak.stop")


async def test_a_stream_needs_only_its_end_reported_and_one_that_is_ignored_is_spoken_as_text():
    async with speech_server() as server:
        speech = VoiceSettings(engine="server", base_url=server.url)
        async with sparing(PATIENT, current_voice="A (en-US)", speech=speech) as mock:
            saying = asyncio.create_task(mock.robot.say("Hello."))
            await until(lambda: mock.saw(SoundStarted) and mock.asked("speak.audio.end"))
            await mock.reply("speak.end", {})
            assert await saying == "Hello."
            (start,) = mock.asked("speak.audio.start")
            assert (start["sample_rate"], start["lipsync"]) == (24000, True)
            assert not mock.asked("speak.text")
        async with (
            sparing(replace(PATIENT, answer=0.3), speech=speech) as mock,
            running(mock.robot.say("Hello.")),
        ):
            (request,) = await until(lambda: mock.asked("speak.text"))
            assert request["text"] == "Hello."


async def test_an_unlisted_voice_that_speaks_the_language_is_kept():
    async with sparing(PATIENT, current_voice="Amy (en-GB) - Amazon Polly") as mock:
        async with running(mock.robot.say("Hello.")):
            await until(lambda: mock.asked("speak.text"))
        assert not mock.asked("voice.config")


async def test_a_frame_shows_the_camera_while_the_status_is_unanswered():
    async with sparing(PATIENT) as mock, asyncio.timeout(30):
        assert await mock.robot.has_camera()
