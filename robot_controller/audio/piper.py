"""Piper, which runs in a process of its own because its licence is the GPL."""

import asyncio
import base64
import contextlib
import importlib.util
import json
import re
import subprocess
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from robot_controller.audio.engine import Synthesise, VoiceError
from robot_controller.concurrency import in_daemon_thread
from robot_controller.errors import UsageError

USUAL_VOICES = {
    "en": "en_US-ljspeech-medium",
    "de": "de_DE-thorsten-medium",
    "es": "es_ES-davefx-medium",
    "fr": "fr_FR-siwis-medium",
    "it": "it_IT-paola-medium",
    "nl": "nl_NL-pim-medium",
    "sv": "sv_SE-nst-medium",
}
_NAME = re.compile(r"[a-z]{2,3}_[A-Z]{2}-\w+-(x_low|low|medium|high)")
# All that is left, or else up to the end of a sentence, of a clause or of a word.
_PIECE = re.compile(
    r".{1,150}$|.{9,150}(?:[.!?] |[。！？])|.{9,150}(?:[,;:] |[，、])|.{1,150} |.{1,150}"
)
_WORKER = Path(__file__).with_name("piper_worker.py")
_STALLED_START = 120.0


@dataclass(frozen=True)
class Piper:
    voice: str
    """Its name in Piper's collection, or the path of its `.onnx` file."""

    def __post_init__(self) -> None:
        if not all(map(importlib.util.find_spec, ("piper", "huggingface_hub"))):
            raise UsageError(
                "The Piper voice is not installed. "
                'In the project\'s folder, run: pip install ".[piper]"'
            )
        if not self.voice.endswith(".onnx"):
            if not _NAME.fullmatch(self.voice):
                raise UsageError(
                    f'"{self.voice}" is no Piper voice. Under [voice], give a name such as '
                    f"{USUAL_VOICES['en']}, or the path of an .onnx file."
                )
        elif missing := [f for f in (self.voice, f"{self.voice}.json") if not Path(f).is_file()]:
            raise UsageError(f"The Piper voice needs the file {missing[0]}. Check the path.")

    def __str__(self) -> str:
        return f"The Piper voice {self.voice}"

    @contextlib.asynccontextmanager
    async def open(self, tell: Callable[[str], None]) -> AsyncIterator[Synthesise]:
        try:
            worker = _Worker(self.voice, str(self))
        except OSError as error:
            raise VoiceError(f"{self} cannot start: {error.strerror}.") from None
        async with contextlib.aclosing(worker):
            while "progress" in (reply := await asyncio.wait_for(worker.ask(), _STALLED_START)):
                tell(f"Downloading the Piper voice {self.voice}: {reply['progress']}.")
            yield worker.synthesise


def pieces_of(text: str) -> list[str]:
    """Piper makes a sentence at once, so a very long one would be slow to start and to stop."""
    # It reads what is inside double brackets as phonemes.
    return _PIECE.findall(re.sub(r"\[\[+|\]\]+", " ", text))


class _Worker:
    """Our end of the pipes that `piper_worker.py` describes.

    They are served by threads, since on Windows our kind of event loop cannot have subprocesses.
    """

    def __init__(self, voice: str, name: str) -> None:
        self._name = name
        self._exchange: asyncio.Task[dict[str, Any]] | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", _WORKER, voice],  # without -P, this file would be its `piper`
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # its warnings quote what is said
            start_new_session=True,  # Ctrl-C is for the controller, which then ends it
        )

    async def synthesise(self, text: str) -> AsyncGenerator[tuple[bytes, int], None]:
        for piece in pieces_of(text):
            reply = await self.ask(json.dumps(piece) + "\n")
            while "pcm" in reply:
                yield base64.b64decode(reply["pcm"]), reply["sample_rate"]
                reply = await self.ask("null\n")

    async def ask(self, line: str = "") -> dict[str, Any]:
        """Cancelling is safe: the next call waits for the reply that is owed, and skips it."""
        if self._exchange is not None:
            await asyncio.shield(self._exchange)
        self._exchange = asyncio.create_task(in_daemon_thread(partial(self._talk, line)))
        reply = await asyncio.shield(self._exchange)
        if "error" in reply:
            raise VoiceError(f"{self._name} {reply['error']}")
        return reply

    async def aclose(self) -> None:
        self._process.kill()
        if self._exchange is not None:
            await self._exchange
        with contextlib.suppress(OSError):
            await in_daemon_thread(self._process.communicate)

    def _talk(self, line: str) -> dict[str, Any]:
        assert self._process.stdin is not None and self._process.stdout is not None
        try:
            self._process.stdin.write(line.encode())
            self._process.stdin.flush()
            return dict(json.loads(self._process.stdout.readline()))
        except (OSError, ValueError):
            return {"error": "stopped unexpectedly."}
