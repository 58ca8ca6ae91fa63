"""Hugging Face's `speech-to-speech` on loopback, with Whisper, SmolVLM and Piper behind it."""

import asyncio
import base64
import contextlib
import functools
import io
import itertools
import json
import os
import sys
import wave
from pathlib import Path

import numpy as np
from aiohttp import web
from PIL import Image

from robot_controller.audio.resampling import Resampler
from robot_controller.config.model import ModelSettings
from robot_controller.content import Message, Picture
from robot_controller.models.base import Request
from robot_controller.models.factory import bare_model
from tests.support.running import free_port, running

HERE = Path(__file__).parent
PYTHON = Path(os.environ.get("S2S_ENV", HERE.parents[1] / ".venv-speech")) / "bin/python"
_VOICE = "en/en_US/john/medium/en_US-john-medium.onnx"


@functools.cache
def _whisper():
    import transformers

    return transformers.pipeline("automatic-speech-recognition", "openai/whisper-base")


def recognise(pcm, rate=24000):
    samples = np.frombuffer(Resampler(rate, 16000).convert(pcm), "<i2") / np.float32(32768)
    return _whisper()(samples, generate_kwargs={"language": "en"})["text"].strip()


async def synthesise(text):
    """At 24 kHz, and the same each time. Piper is kept out of this process, as in the product."""
    from huggingface_hub import hf_hub_download

    _, voice = (hf_hub_download("rhasspy/piper-voices", _VOICE + end) for end in (".json", ""))
    piper = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "piper", "--model", voice, "--output-raw"),
        *("--noise-scale", "0", "--noise-w-scale", "0"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    return Resampler(22050, 24000).convert((await piper.communicate(text.encode()))[0])


def _part(content):
    if content["type"] == "text":
        return content["text"]
    jpeg = base64.b64decode(content["image_url"]["url"].partition(",")[2])
    return Picture.of(jpeg, *Image.open(io.BytesIO(jpeg)).size)


def _parts(message):
    content = message["content"]
    return [content] if isinstance(content, str) else map(_part, content)


class Backends:
    """The three models, as the OpenAI-style servers that it expects."""

    def __init__(self):
        self.model = bare_model(ModelSettings(provider="embedded", max_tokens=20))
        self.recognised, self.requests = [], []
        self.app = web.Application(client_max_size=1 << 24)
        self.app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        self.app.router.add_post("/v1/chat/completions", self._complete)
        self.app.router.add_post("/v1/audio/speech", self._speak)

    async def _transcribe(self, request):
        with (await request.post())["file"].file as file, wave.open(file, "rb") as sound:
            pcm, rate = sound.readframes(sound.getnframes()), sound.getframerate()
        self.recognised.append(await asyncio.to_thread(recognise, pcm, rate))
        return web.json_response({"text": self.recognised[-1]})

    async def _speak(self, request):
        pcm = await synthesise((await request.json())["input"])
        return web.Response(body=pcm, content_type="audio/pcm")

    async def _complete(self, request):
        body = await request.json()
        messages = tuple(
            Message(role, tuple(part for each in group for part in _parts(each)))
            for role, group in itertools.groupby(body["messages"], lambda each: each["role"])
        )
        self.requests.append(asked := Request(messages))
        text = "".join([each async for each in self.model.stream(asked) if isinstance(each, str)])
        said = {"role": "assistant", "content": text}
        choice = {"index": 0, "finish_reason": "stop", "delta": said, "message": said}
        answer = {"id": "1", "created": 0, "model": "smolvlm", "choices": [choice]}
        if not body.get("stream"):
            return web.json_response(answer)
        events = f"data: {json.dumps(answer)}\n\ndata: [DONE]\n\n"
        return web.Response(text=events, content_type="text/event-stream")


@contextlib.asynccontextmanager
async def speech_to_speech():
    """Gives its `base_url` and the `Backends`."""
    assert PYTHON.exists(), "Run .ci/speech first."
    backends, behind, port = Backends(), free_port(), free_port()
    url = f"http://127.0.0.1:{behind}/v1"
    options = f"""serve --host 127.0.0.1 --port {port} --no_smart_turn --chat_size 1000
        --no_enable_live_transcription --stream_batch_sentences 1 --torch_num_threads 1
        --stt openai --openai_stt_base_url {url} --tts openai --openai_tts_base_url {url}
        --llm_backend chat-completions --responses_api_base_url {url} --responses_api_api_key none
    """
    async with running(backends.model.run()), contextlib.AsyncExitStack() as exits:
        await (runner := web.AppRunner(backends.app)).setup()
        exits.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", behind).start()
        await backends.model.ready()
        await asyncio.to_thread(_whisper)
        server = await asyncio.create_subprocess_exec(
            PYTHON, "-I", HERE / "s2s_launcher.py", *options.split()
        )
        try:
            while not await _listens(port):
                assert server.returncode is None, "It did not start."
                await asyncio.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1", backends
        finally:
            with contextlib.suppress(ProcessLookupError):
                server.kill()
            await server.wait()


async def _listens(port):
    with contextlib.suppress(OSError):
        (await asyncio.open_connection("127.0.0.1", port))[1].close()
        return True
    return False
