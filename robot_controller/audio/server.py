"""A voice from any server that has OpenAI's `/audio/speech`."""

import asyncio
import contextlib
import io
import wave
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import partial

import httpx2

from robot_controller.audio.engine import Synthesise, VoiceError
from robot_controller.config.base import without_credentials

_LONGEST_HEADER = 100_000
_UNKNOWN_LENGTH = 2**31
_ADVICE = {
    400: "Check [voice] name and model.",
    401: "Check [voice] api_key.",
    403: "Check [voice] api_key.",
    404: "Check [voice] model, and base_url, which usually ends in /v1.",
    422: "Check [voice] name and model.",
}


@dataclass(frozen=True)
class SpeechServer:
    base_url: str = field(repr=False)
    model: str
    voice: str
    key: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"The voice {self.voice} at {without_credentials(self.base_url)}"

    @contextlib.asynccontextmanager
    async def open(self, tell: Callable[[str], None]) -> AsyncIterator[Synthesise]:
        make_client = partial(
            httpx2.AsyncClient,
            headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
            timeout=None,  # the caller has the deadlines
            limits=httpx2.Limits(keepalive_expiry=120),
            # A proxy would see what is said, unless that is encrypted.
            trust_env=self.base_url.startswith("https"),
        )
        async with await asyncio.to_thread(make_client) as client:
            yield partial(self._synthesise, client)

    async def _synthesise(
        self, client: httpx2.AsyncClient, text: str
    ) -> AsyncGenerator[tuple[bytes, int], None]:
        address, mark, query = self.base_url.partition("?")
        url = f"{address.rstrip('/')}/audio/speech{mark}{query}"
        # Raw PCM would not say what its rate is, and servers differ in that.
        body = {"model": self.model, "voice": self.voice, "input": text, "response_format": "wav"}
        for attempts_left in (1, 0):
            response = None
            try:
                async with client.stream("POST", url, json=body) as response:
                    if (status := response.status_code) != 200:
                        advice = _ADVICE.get(status, "Look in the server's log.")
                        raise VoiceError(f"{self} answered with HTTP {status}. {advice}")
                    async for chunk in self._samples(response.aiter_bytes()):
                        yield chunk
                return
            except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
                # The server may have closed an idle connection just as it was used again.
                if response is not None or not attempts_left:
                    fix = "Check that the server runs, and [voice] base_url."
                    raise VoiceError(f"{self} failed ({type(error).__name__}). {fix}") from None

    async def _samples(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[tuple[bytes, int]]:
        head, header = b"", None
        while (
            header is None and len(head) < _LONGEST_HEADER and (chunk := await anext(chunks, b""))
        ):
            header = _read_header(head := head + chunk)
        if header is None:
            raise VoiceError(f"{self} sent something other than a 16-bit mono WAV file.")
        start, left, sample_rate = header
        yield head[start : start + left], sample_rate
        left -= len(head) - start
        async for chunk in chunks:
            yield chunk[: max(left, 0)], sample_rate
            left -= len(chunk)


def _read_header(head: bytes) -> tuple[int, int, int] | None:
    """Where the samples start, their length in bytes, and their rate."""
    # A server that streams does not know the lengths yet, and may write zero.
    file = io.BytesIO(head[:4] + b"\xff\xff\xff\x7f" + head[8:])
    with contextlib.suppress(wave.Error, EOFError, RuntimeError), wave.open(file) as sound:
        rate = sound.getframerate()
        if (sound.getnchannels(), sound.getsampwidth()) == (1, 2) and 8000 <= rate <= 96000:
            return file.tell(), 2 * sound.getnframes() or _UNKNOWN_LENGTH, rate
    return None
