"""What the peers share: a command line, and a client for the simulated Furhat's Realtime API."""

import argparse
import asyncio
import base64
import os

import aiohttp

HOST = "127.0.0.1"
MODEL = "gpt-6-luna"
NO_KEY = "the benchmark's model server needs no key"
END_SILENCE = 0.5


class Furhat:
    def __init__(self, socket):
        self._socket = socket
        self.frame = None
        """The camera's newest JPEG, in base64."""
        self.heard = asyncio.Queue(1000)
        """Pairs of `start`, `partial` or `end`, and the text so far."""
        self._unspoken = asyncio.Queue(1000)

    async def receive(self):
        async for message in self._socket:
            event = message.json()
            match event["type"].split("."):
                case ["response", "camera", "data"]:
                    self.frame = event["image"]
                case ["response", "hear", stage]:
                    self.heard.put_nowait((stage, event.get("text", "")))
                case ["response", "speak", "end"]:
                    self._unspoken.get_nowait()
                    self._unspoken.task_done()
                case ["error"]:
                    raise RuntimeError(event["message"])
        raise ConnectionError("The robot closed the connection.")

    async def start(self, *, partials=False):
        """Watch, and listen whenever the robot is silent, as the vendor's example does."""
        await self._request("camera.start")
        while self.frame is None:
            await asyncio.sleep(0.05)
        await self._request(
            "listen.start",
            partial=partials,
            concat=False,
            stop_no_speech=False,
            stop_user_end=False,
            stop_robot_start=True,
            resume_robot_end=True,
            end_speech_timeout=END_SILENCE,
        )

    async def say(self, sentence):
        """Add to the robot's queue, without waiting for the sound."""
        self._unspoken.put_nowait(sentence)
        await self._request("speak.text", text=sentence)

    async def start_sound(self, sample_rate):
        self._unspoken.put_nowait(None)
        await self._request("speak.audio.start", sample_rate=sample_rate, lipsync=True)

    async def play(self, pcm):
        await self._request("speak.audio.data", audio=base64.b64encode(pcm).decode())

    async def end_sound(self):
        await self._request("speak.audio.end")

    async def until_silent(self):
        await self._unspoken.join()

    async def _request(self, name, **fields):
        await self._socket.send_json({"type": f"request.{name}", **fields})


def run(converse, variants):
    """Run `converse(furhat, options)` until a signal ends the process."""
    parser = argparse.ArgumentParser(description=converse.__doc__)
    parser.add_argument("--realtime-port", type=int, required=True)
    parser.add_argument("--model-url", required=True)
    parser.add_argument("--variant", choices=variants, default=variants[0])
    parser.add_argument("--voice", help="a Piper voice's file, for a peer that can stream sound")
    options = parser.parse_args()
    if not options.model_url.startswith(f"http://{HOST}:"):
        parser.error(f"--model-url should be the benchmark's server, at http://{HOST}:PORT/v1")
    os.environ["no_proxy"] = "*"

    async def main():
        async with (
            aiohttp.ClientSession() as http,
            http.ws_connect(f"ws://{HOST}:{options.realtime_port}/v1/events") as socket,
        ):
            furhat = Furhat(socket)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(furhat.receive())
                tasks.create_task(converse(furhat, options))

    asyncio.run(main())
