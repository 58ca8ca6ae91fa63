"""The responder for a speech model: it adds the sound, in and out, to a text responder's work."""

import contextlib
from collections.abc import AsyncGenerator, Iterable
from dataclasses import replace
from functools import partial

from robot_controller.concurrency import Tasks, now, wait_at_most
from robot_controller.dialogue.reply import Reply, Take
from robot_controller.dialogue.responder import Responder, TextResponder
from robot_controller.dialogue.services import Services
from robot_controller.dialogue.transcripts import Stretch
from robot_controller.memory.entries import Heard
from robot_controller.memory.rendering import quoted
from robot_controller.memory.timeline import Timeline
from robot_controller.models.base import Finished, Model, Request, Voiced
from robot_controller.speech.items import SAMPLE_RATE, Recording, SpeechRequest
from robot_controller.speech.microphone import Microphone, Span
from robot_controller.text.sentences import Sentence, SpeechText

_STILL = 0.4
"""Seconds without a new word before a draft is asked for, since each sends all the sound again."""
_LONGEST_TAKE = 240.0
_MAX_CHARACTERS = 20_000


class SpeechResponder(Responder):
    """The robot's recogniser still tells who spoke and when. Only that sound goes to the model."""

    def __init__(
        self,
        model: Model,
        text: TextResponder,
        timeline: Timeline,
        services: Services,
        tasks: Tasks,
    ) -> None:
        self._model, self._text, self._timeline = model, text, timeline
        self._playback = services.playback
        self._microphone = Microphone(services.robot, tasks)
        self._spans: dict[Heard, Span | None] = {}
        self._under_way: Span | None = None

    def listen(self, wanted: bool) -> None:
        self._microphone.keep_open(wanted)

    def hear(self, stretch: Stretch) -> None:
        span = self._microphone.span_of(stretch, self._playback.silent_since)
        self._under_way = None if stretch.final else span
        if stretch.final and stretch.text and (entry := self._timeline.latest_heard()):
            self._spans[entry] = span
            self._spans = {each: self._spans.get(each) for each in self._timeline.question()}

    async def respond(self, reply: Reply) -> None:
        heard = self._timeline.latest_heard()
        if reply.pending:
            await wait_at_most(reply.wanted, _STILL)
        if self._timeline.latest_heard() is not heard:
            heard, reply.pending = self._timeline.latest_heard(), ""  # they are on it by now
        reply.briefing = replace(reply.briefing, gestures=())  # it would say their names aloud
        await self._text.respond(reply, partial(self._stream, reply, heard))

    async def _stream(
        self, reply: Reply, heard: Heard | None, request: Request
    ) -> AsyncGenerator[str | Finished, None]:
        """Keeps what comes as sound. Actions, and a text model's words, are passed on."""
        pending = reply.pending if self._timeline.latest_heard() is heard else ""
        recording = None if reply.cue else self._recording(request, pending)
        aloud = SpeechRequest(**vars(request), recording=recording)
        take, captions = Take(), SpeechText(reply.language.sentence_rules)
        clip, words = take.clip, 0

        def caption(sentences: Iterable[Sentence]) -> None:
            nonlocal words
            for sentence in sentences:
                take.captions.append((words, sentence))
                words += len(sentence.text.split())

        try:
            async with contextlib.aclosing(self._model.stream(aloud)) as pieces:
                async for piece in pieces:
                    if not isinstance(piece, Voiced):
                        if isinstance(piece, Finished) or clip.pcm:
                            clip.end(whole=True)
                        yield piece
                        continue
                    if piece.pcm and not clip.pcm:
                        reply.first_token_at = reply.first_token_at or now()
                        reply.add(take)
                    clip.add(piece.pcm, SAMPLE_RATE)
                    clip.text += piece
                    reply.generated += piece
                    caption(captions.feed(piece) if piece else ())
                    if clip.seconds > _LONGEST_TAKE or len(clip.text) > _MAX_CHARACTERS:
                        clip.end(whole=True)
                        return
        finally:
            caption(captions.finish())
            clip.end(whole=False)

    def _recording(self, request: Request, pending: str) -> Recording | None:
        """Of the last speaker's unanswered words, as far back as their sound is clean."""
        stretches = [(entry.text, self._spans.get(entry)) for entry in self._timeline.question()]
        stretches += [(pending, self._under_way)] if pending else []
        unread = reversed([part for part in request.messages[-1].parts if isinstance(part, str)])
        recording = Recording(b"", ())
        for text, span in reversed(stretches):
            words, pcm = quoted(text, len(text)), span and self._microphone.cut(span)
            part = next((part for part in unread if part.endswith(words)), None)
            if part is None or not pcm:
                break
            label = part.removesuffix(words).strip()
            if recording.parts and label != recording.label:
                break
            recording = Recording(pcm + recording.pcm, (part, *recording.parts), label)
        return recording if recording.parts else None
