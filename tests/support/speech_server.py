"""An OpenAI-compatible speech server on loopback, whose voice is a tone."""

import asyncio
import contextlib
import struct
from dataclasses import dataclass, field

import numpy as np
from aiohttp import web
from aiohttp.test_utils import TestServer

SECONDS_A_WORD = 0.3


def tone(text, rate=24000):
    """Its pitch depends on the text, so that one text's sound cannot pass for another's."""
    times = np.arange(round(len(text.split()) * SECONDS_A_WORD * rate)) / rate
    return (
        (8000 * np.sin(2 * np.pi * (200 + sum(text.encode()) % 500) * times))
        .astype("<i2")
        .tobytes()
    )


def wav_header(rate, size, channels=1):
    form = struct.pack("<HHIIHH", 1, channels, rate, 2 * channels * rate, 2 * channels, 16)
    length = struct.pack("<I", size)
    return b"RIFF" + length + b"WAVEfmt \x10\0\0\0" + form + b"data" + length


@dataclass
class SpeechServer:
    url: str = ""
    rate: int = 24000
    declared_size: int = 0xFFFFFFFF
    answer: object = None
    """Makes the response, in place of the usual one."""
    held: dict = field(default_factory=dict)
    """Texts that stop for ever after this share of their sound."""
    broken: dict = field(default_factory=dict)
    """Texts whose connection breaks after this share of their sound."""
    requests: list = field(default_factory=list)
    keys: list = field(default_factory=list)

    @property
    def texts(self):
        return [request["input"] for request in self.requests]

    async def speak(self, request):
        self.requests.append(body := await request.json())
        self.keys.append(request.headers.get("Authorization"))
        if self.answer:
            return self.answer()
        text, response = body["input"], web.StreamResponse(headers={"Content-Type": "audio/wav"})
        pcm = tone(text, self.rate)
        share = (self.held | self.broken).get(text, 1)
        sound = wav_header(self.rate, self.declared_size) + pcm[: int(len(pcm) * share)]
        await response.prepare(request)
        for piece in (sound[:7], sound[7:1001], sound[1001:]):
            await response.write(piece)
            await asyncio.sleep(0)
        if text in self.held:
            await asyncio.Event().wait()
        if text in self.broken:
            request.transport.close()
        return response


@contextlib.asynccontextmanager
async def speech_server(**options):
    mock, app = SpeechServer(**options), web.Application()
    app.router.add_post("/v1/audio/speech", mock.speak)
    async with TestServer(app) as server:
        mock.url = str(server.make_url("/v1"))
        yield mock
