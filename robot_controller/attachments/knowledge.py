"""What all visits share for finding pages by meaning: a model, and the standing files' vectors."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import count
from typing import Protocol

import numpy as np

from robot_controller.attachments.base import Document
from robot_controller.attachments.meanings import (
    Meanings,
    VectorCache,
    Vectors,
    passages_of,
    unit_vectors,
)
from robot_controller.concurrency import BackOff, in_background, in_daemon_thread, now
from robot_controller.config.settings import Settings
from robot_controller.models.base import ModelError

_BATCH = 32
_QUIET_SECONDS = 20.0
_MISSES_BEFORE_REST = 3


class Embedder(Protocol):
    """A model that turns texts into vectors."""

    async def run(self) -> None:
        """Work until cancelled."""

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """A vector for each text, in order. Raises `ModelError`."""


class Knowledge:
    """The standing files' meanings. It keeps nothing of any visitor, and works while `run` runs.

    The model starts only once a document is too long for a prompt. Without one, words alone count.
    """

    def __init__(
        self, settings: Settings, embedder: Embedder | None, notify: Callable[[str], None]
    ) -> None:
        self._settings = settings
        self._embedder = embedder
        self._notify = notify
        self._standing: list[Document] = []
        self._to_index: asyncio.Queue[Document] = asyncio.Queue()  # each standing file, once
        self._started = asyncio.Event()
        self._meanings: dict[Document, Meanings | None] = {}
        self._misses = 0
        self._rests = BackOff(10, 300)
        self._resting_until = 0.0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._run_model())
            while True:
                group.create_task(self._index_standing(await self._to_index.get()))

    def learn(self, document: Document) -> None:
        """Add a file that every visit knows."""
        self._standing.append(document)
        tokens = sum(each.index.text_tokens for each in self._standing)
        if tokens > self._settings.memory.document_budget:
            for each in self._standing:
                self.meanings_of(each)

    def is_standing(self, document: Document) -> bool:
        return document in self._standing

    def meanings_of(self, document: Document) -> Meanings | None:
        """A standing file's, once they are ready. The first call orders them."""
        if document not in self._meanings and document.index.text_tokens:
            self._meanings[document] = None
            self._to_index.put_nowait(document)
        return self._meanings.get(document)

    @property
    def serves_visitors_files(self) -> bool:
        """With `auto`, a visitor's file is no reason to download and load a model."""
        chosen = self._settings.attachments.search != "auto"
        return self._embedder is not None and (chosen or self._started.is_set())

    async def index(self, document: Document) -> Meanings:
        """Tries until it succeeds. Only a standing file's vectors are written to disk."""
        passages = await in_daemon_thread(lambda: list(passages_of(document)))
        texts = [passage.text for passage in passages]
        pauses = BackOff(10, 600)
        for attempt in count():
            try:
                cached = self.is_standing(document)
                vectors = await (self._cached_vectors if cached else self._vectors)(texts)
                break
            except ModelError as error:
                if attempt == 0:
                    self._notify(f"Pages are found only by their words for now. {error}")
                await pauses.pause()
        return Meanings([passage.match for passage in passages], vectors)

    async def vector_of(self, question: str) -> Vectors | None:
        """Nothing if the model is late. One that keeps being late is left alone for a while."""
        if now() < self._resting_until:
            return None
        try:
            async with asyncio.timeout(self._settings.attachments.search_seconds):
                vector: Vectors = (await self._vectors([question]))[0]
        except (TimeoutError, ModelError) as error:
            self._miss(str(error) or "The embedding model is slower than search_seconds allows.")
            return None
        self._misses = 0
        self._rests.reset()
        return vector

    def _miss(self, reason: str) -> None:
        self._misses += 1
        if self._misses == _MISSES_BEFORE_REST:
            self._notify(f"Pages are found only by their words for now. {reason}")
        if self._misses >= _MISSES_BEFORE_REST:
            self._resting_until = now() + self._rests.take()

    async def _run_model(self) -> None:
        await self._started.wait()
        assert self._embedder
        await self._embedder.run()

    async def _index_standing(self, document: Document) -> None:
        if self._embedder:
            async with in_background(self._explain_delay(document)):
                self._meanings[document] = await self.index(document)
        elif self._settings.attachments.search == "auto":
            self._notify(
                f"The pages of {document.name} are found only by their words. To find them by "
                'meaning too, install the extra `local`, or set attachments.search = "server".'
            )

    async def _explain_delay(self, document: Document) -> None:
        await asyncio.sleep(_QUIET_SECONDS)
        self._notify(
            f"{document.name} is still being indexed, and a first run may have to download the "
            "model. Until then, its pages are found only by their words."
        )

    async def _cached_vectors(self, texts: Sequence[str]) -> Vectors:
        # This warms the model, and its size shows if a server has swapped it for another.
        size = (await self._vectors(["Hello"])).shape[1]
        own = self._settings.attachments
        server = own.embedding_url or self._settings.model.base_url
        model = f"{server if own.search == 'server' else ''} {own.embedding_name} {size}"
        cache = await in_daemon_thread(lambda: VectorCache(model, texts))
        if (kept := await in_daemon_thread(cache.read)) is not None:
            return kept
        vectors = await self._vectors(texts)
        await in_daemon_thread(lambda: cache.write(vectors))
        return vectors

    async def _vectors(self, texts: Sequence[str]) -> Vectors:
        assert self._embedder
        self._started.set()
        try:
            batches = [
                unit_vectors(await self._embedder.embed(texts[start : start + _BATCH]))
                for start in range(0, len(texts), _BATCH)
            ]
            if len(batches) == 1:
                return batches[0]
            return await in_daemon_thread(lambda: np.concatenate(batches))
        except ValueError:
            raise ModelError("unavailable", "The embedding model's vectors vary in size.") from None
