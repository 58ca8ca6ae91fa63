"""The models that turn text into vectors: a server's, or one in a process of our own."""

import asyncio
import importlib.util
import pickle
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress

from robot_controller.attachments.knowledge import Embedder
from robot_controller.attachments.process import start_worker
from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.model import ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.errors import UsageError
from robot_controller.models import embeddings
from robot_controller.models.base import ModelError

_WORKER = "robot_controller.attachments.embedding_worker"
_BATCH = 4
"""Small, since a question waits for the batch that is under way."""
_BATCH_SECONDS = 60.0
_DOWNLOAD_SECONDS = 3600.0


def embedder_for(settings: Settings) -> Embedder | None:
    """The model that `attachments.search` asks for, not yet started. Raises `UsageError`."""
    own = settings.attachments
    if own.search == "words":
        return None
    if own.search == "server":
        server = settings.model
        if own.embedding_url:
            server = server.overridden_by(ModelSettings(base_url=own.embedding_url))
        if server.provider == "embedded":
            raise UsageError('attachments.search = "server" needs attachments.embedding_url.')
        if not own.embedding_model and not server.is_openai_itself:
            raise UsageError('attachments.search = "server" needs attachments.embedding_model.')
        return embeddings.Embedder(server, own.embedding_name)
    if all(map(importlib.util.find_spec, ("torch", "transformers"))):
        return LocalEmbedder(own.embedding_name)
    if own.search == "local":
        raise UsageError(
            'attachments.search = "local" needs torch and transformers. In the project\'s folder, '
            'run: pip install ".[local]"'
        )
    return None


class LocalEmbedder:
    """A Hugging Face model in a process that starts at the first call, and again if it dies."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._process: subprocess.Popen[bytes] | None = None
        self._loaded = False
        self._stopped = False
        self._pipes = threading.Lock()

    async def run(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            self._stopped = True
            self._kill()
            await in_daemon_thread(self._tidy_up)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        vectors: list[list[float]] = []
        for start in range(0, len(texts), _BATCH):
            vectors += await self._embed_batch(texts[start : start + _BATCH])
        return vectors

    async def _embed_batch(self, texts: Sequence[str]) -> list[list[float]]:
        try:
            async with asyncio.timeout(_BATCH_SECONDS if self._loaded else _DOWNLOAD_SECONDS):
                answer = await in_daemon_thread(lambda: self._ask(texts))
        except TimeoutError:
            self._kill()
            answer = "it does not answer"
        if isinstance(answer, str):
            raise ModelError("unavailable", f"Cannot use the model {self._name}: {answer}.")
        return answer

    def _ask(self, texts: Sequence[str]) -> list[list[float]] | str:
        """Runs to its end even if the caller is cancelled, so no answer is left in the pipe."""
        answer: list[list[float]] | str = "its process has ended"
        with self._pipes:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                if not self._stopped:
                    self._process = process = self._process or start_worker(_WORKER)
                    assert process.stdin and process.stdout
                    pickle.dump((self._name, list(texts)), process.stdin)
                    process.stdin.flush()
                    answer = pickle.load(process.stdout)
            self._loaded = not isinstance(answer, str)
            if not self._loaded:
                self._close()
        return answer

    def _kill(self) -> None:
        if process := self._process:
            process.kill()

    def _tidy_up(self) -> None:
        # A process that was just starting has escaped the first kill.
        while not self._pipes.acquire(timeout=0.1):
            self._kill()
        self._close()
        self._pipes.release()

    def _close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
