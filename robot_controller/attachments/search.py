"""Finds the pages that bear on a visitor's question, by its meaning."""

import asyncio
from collections.abc import Mapping, Sequence

from robot_controller.attachments.base import Document, Match
from robot_controller.attachments.knowledge import Knowledge
from robot_controller.attachments.meanings import Meanings, Vectors
from robot_controller.concurrency import in_background, in_daemon_thread
from robot_controller.text.words import words_of

Found = Mapping[Document, Sequence[Match]]

_PAGES = 8
_QUESTION_CHARACTERS = 300


class Search:
    """One visit's search. It holds all that comes of the visitor's words and files."""

    def __init__(self, knowledge: Knowledge | None) -> None:
        self._knowledge = knowledge
        self._own: dict[Document, Meanings | None] = {}
        self._paused = False
        self._changed = asyncio.Event()
        self._question: tuple[tuple[str, ...], Vectors] | None = None
        self._latest: Found = {}
        self._last_turn: Found = {}

    async def run(self) -> None:
        """Indexes the visitor's own long files, until cancelled."""
        while True:
            self._changed.clear()
            async with in_background(self._index_own()):
                await self._changed.wait()

    def pause(self) -> None:
        self._paused = True
        self._changed.set()

    def resume(self) -> None:
        if self._paused:
            self._paused = False
            self._changed.set()

    def next_turn(self) -> None:
        self._last_turn, self._latest = self._latest, {}

    async def find(self, documents: Sequence[Document], question: str, tokens: int) -> Found:
        """The best pages of each document, if not all of their text fits into `tokens`.

        It takes `search_seconds` at most. A document that is not yet indexed is left out.
        """
        if sum(document.index.text_tokens for document in documents) <= tokens:
            return {}
        ready = self._ready(documents)
        if not ready or (vector := await self._vector_of(question)) is None:
            return {}
        self._latest = latest = await in_daemon_thread(
            lambda: {document: each.nearest(vector, _PAGES) for document, each in ready.items()}
        )
        # "And what does that cost?" is about the page of the question before.
        return {
            document: [*pages[:2], *self._last_turn.get(document, ())[:1], *pages[2:]]
            for document, pages in latest.items()
        }

    def _ready(self, documents: Sequence[Document]) -> dict[Document, Meanings]:
        if not (knowledge := self._knowledge):
            return {}
        standing = {d: knowledge.meanings_of(d) for d in documents if knowledge.is_standing(d)}
        if knowledge.serves_visitors_files:
            own = [d for d in documents if d not in standing and d.index.text_tokens]
            if self._own.keys() != set(own):
                self._own = {document: self._own.get(document) for document in own}
                self._changed.set()
        return {document: each for document, each in (standing | self._own).items() if each}

    async def _vector_of(self, question: str) -> Vectors | None:
        """Drafts and retries with the same words ask the model once."""
        question = question[-_QUESTION_CHARACTERS:].strip()
        if not (words := words_of(question)) or not self._knowledge or self._paused:
            return None
        if self._question and self._question[0] == words:
            return self._question[1]
        if (vector := await self._knowledge.vector_of(question)) is not None:
            self._question = (words, vector)
        return vector

    async def _index_own(self) -> None:
        own = self._own  # `_ready` may replace it
        for document in own:
            if self._knowledge and not self._paused and own[document] is None:
                own[document] = await self._knowledge.index(document)
