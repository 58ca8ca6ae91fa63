"""One reply from the model, as sentences. It is made whether or not it will be spoken."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import aclosing
from dataclasses import replace

from robot_controller.concurrency import now
from robot_controller.content import Message
from robot_controller.memory.limits import Limits
from robot_controller.memory.persona import Persona
from robot_controller.memory.prompt import Prompt
from robot_controller.models.base import Finished, Model, ModelError, Request
from robot_controller.text.language import Language
from robot_controller.text.sentences import Sentence, SpeechText
from robot_controller.text.words import words_of

_MAX_REQUESTS = 5
_MAX_CHARACTERS = 20_000


class Reply:
    def __init__(
        self, model: Model, persona: Persona, language: Language, gestures: Collection[str]
    ) -> None:
        self._model = model
        self._persona = persona
        self._language = language
        self._gestures = gestures
        self._sentences: list[Sentence] = []
        self._grew = asyncio.Event()
        self.done = False
        self.generated = ""
        self.prompt: Prompt | None = None
        self.finished: Finished | None = None
        self.error: ModelError | None = None
        self.requests = 0
        self.requested_at: float | None = None
        self.first_token_at: float | None = None
        self.first_sentence_at: float | None = None

    async def sentence(self, index: int) -> Sentence | None:
        """Wait for it. None if the reply ends before it. Cancelling is safe."""
        while index >= len(self._sentences):
            if self.done:
                return None
            self._grew.clear()
            await self._grew.wait()
        return self._sentences[index]

    async def sentences(self) -> AsyncIterator[Sentence]:
        index = 0
        while sentence := await self.sentence(index):
            yield sentence
            index += 1

    def close(self) -> None:
        """No more will come, whether or not `generate` got to run."""
        self.done = True
        self._grew.set()

    async def generate(
        self, build: Callable[[], Prompt], limits: Limits, visit: str | None
    ) -> None:
        """Never raises `ModelError`, but leaves it in `error`."""
        second_chance = True
        try:
            while self.requests < _MAX_REQUESTS:
                if self.prompt is None or not self._sentences:
                    self.prompt = build()
                request = Request(self.prompt.messages + self._continuation(), visit=visit)
                length_before = len(self.generated)
                try:
                    await self._stream(request)
                except ModelError as error:
                    self.error = error
                else:
                    self.error = None
                    return
                if limits.shrink(self.error.fault, request):
                    continue
                # Faults before any text were already retried, closer to the server.
                if len(self.generated) == length_before or self.error.fault == "refused":
                    return
                if not second_chance:
                    return
                second_chance = False
        finally:
            self.close()

    def _continuation(self) -> tuple[Message, ...]:
        if not self._sentences:
            return ()
        so_far = " ".join(sentence.text for sentence in self._sentences)
        return Message("assistant", (so_far,)), Message("user", (self._persona.wording["go_on"],))

    async def _stream(self, request: Request) -> None:
        speech = SpeechText(self._language.sentence_rules, self._gestures)
        already = {words_of(sentence.text) for sentence in self._sentences}
        self.generated += "\n" if self.generated else ""
        self.requests += 1
        self.requested_at = self.requested_at or now()
        async with aclosing(self._model.stream(request)) as stream:
            async for piece in stream:
                if isinstance(piece, Finished):
                    self.finished = piece
                    continue
                self.first_token_at = self.first_token_at or now()
                piece = piece[: max(0, _MAX_CHARACTERS - len(self.generated))]
                self.generated += piece
                self._add(speech.feed(piece), already)
                if len(self.generated) >= _MAX_CHARACTERS:
                    break
        cut_short = self.finished is not None and self.finished.truncated
        self._add(speech.finish(whole_sentences_only=cut_short and bool(self._sentences)), already)
        if not self._sentences:
            raise ModelError("empty", "The model's answer had nothing to say aloud.")

    def _add(self, sentences: Iterable[Sentence], already: Collection[tuple[str, ...]]) -> None:
        for sentence in sentences:
            if words_of(sentence.text) in already or self._persona.is_recited(sentence.text):
                sentence = replace(sentence, text="")
            if sentence.text or (sentence.gesture and self._sentences):
                self._sentences.append(sentence)
                self.first_sentence_at = self.first_sentence_at or now()
                self._grew.set()
