"""Trials of the delays that make up the gap before an answer, over the Realtime API."""

import asyncio
import math
import statistics
from functools import partial

import numpy as np

from robot_controller.audio.clip import Clip
from robot_controller.concurrency import now, race, wait_at_most
from robot_controller.config.settings import Settings
from robot_controller.robots.base import RobotEvent, Setup, Sound, Transcript
from robot_controller.robots.furhat.connection import Refused
from robot_controller.robots.furhat.realtime.connection import RealtimeConnection
from robot_controller.robots.furhat.realtime.link import Json
from robot_controller.robots.furhat.utterance import Utterance
from robot_controller.service.doctor.probes.common import Questions, new_sentence

_SAMPLE_RATE = 16000
_WINDOW = _SAMPLE_RATE // 50
_INVITATION = "When I stop, please say one sentence of about ten words."


class TimingTrials:
    """The questions about delays. The last needs a person, and yields nothing that they say."""

    def __init__(self, connection: RealtimeConnection, settings: Settings) -> None:
        self._connection, language, turns = connection, settings.voice.language, settings.turns
        self._setup = Setup(
            language, end_silence=turns.end_silence, interruptions=turns.interruptions
        )
        self._patience = connection.link.patience
        self.synthesis: float | None = None
        """In seconds, once it has been measured."""

    def questions(self) -> Questions:
        return {
            "how long does its voice take to start on new text?": self._synthesis,
            "does it synthesise queued text ahead?": self._queued_text,
            "when does streamed sound start?": self._streamed_sound,
            "how late are a person's transcripts?": self._recognition,
        }

    async def _synthesis(self) -> str:
        delays = []
        for _ in range(3):
            began = now()
            ((started, _),) = await self._say(new_sentence())
            delays.append(started - began)
        self.synthesis = statistics.median(delays)
        return f"{self.synthesis:.2f} s, the middle of {', '.join(f'{d:.2f}' for d in delays)}"

    async def _queued_text(self) -> str:
        (_, ended), (started, _) = await self._say(new_sentence(), new_sentence())
        silence = f"{max(started - ended, 0):.2f} s of silence between two sentences"
        if self.synthesis is None:
            return silence
        return f"{'yes' if started - ended < self.synthesis / 2 else 'no'}, with {silence}"

    async def _say(self, *texts: str) -> list[tuple[float, float]]:
        """When each began to sound, and ended."""
        starts: dict[int, float] = {}

        def note(place: int, _: object) -> None:
            starts.setdefault(place, now())

        utterances = [Utterance(text, emit=partial(note, n)) for n, text in enumerate(texts)]
        for place, utterance in enumerate(utterances):
            await self._connection.send_text(utterance, queued=place > 0)
        ends = []
        for utterance in utterances:
            deadline = asyncio.sleep(self._patience.synthesis + utterance.longest)
            late = await race(self._connection.follow(utterance), deadline)
            utterance.over.set()
            if late:
                raise Refused("it does not finish speaking")
            ends.append(now())
        return [(starts.get(place, end), end) for place, end in enumerate(ends)]

    async def _streamed_sound(self) -> str:
        clip, reports = Clip(), list[tuple[float, Json]]()
        beep = 3000 * np.sin(2 * math.pi * 330 * np.arange(clip.sample_rate) / clip.sample_rate)
        clip.add(beep.astype("<i2").tobytes(), clip.sample_rate)
        clip.end(whole=True)
        began = now()
        with self._connection.link.receiving(lambda message: reports.append((now(), message))):
            playing = self._connection.play(Utterance("Beep."), clip)
            if await race(playing, asyncio.sleep(self._patience.synthesis)):
                raise Refused("it does not finish playing")
        took = f"1 s of sound was over after {now() - began:.2f} s"
        for at, message in reports:
            if message["type"] == "response.speak.start" or message.get("played"):
                return f"it reports playing after {at - began:.2f} s, and {took}"
        return f"it does not report that; {took}"

    async def _recognition(self) -> str:
        await self._say(_INVITATION)
        await asyncio.sleep(self._patience.answer / 3)  # or its echo could pass for the sentence
        partials, finals, loudness = list[float](), list[float](), list[tuple[float, float]]()
        recognised = asyncio.Event()

        def take(event: RobotEvent) -> None:
            if isinstance(event, Transcript) and event.text and not finals:
                (finals if event.final else partials).append(now())
                if event.final:
                    recognised.set()

        def measure(sound: Sound, _: int) -> None:
            samples = np.abs(np.frombuffer(sound.microphone, "<i2").astype(float))
            for start in range(0, len(samples), _WINDOW):
                at = now() - max(len(samples) - start - _WINDOW, 0) / _SAMPLE_RATE
                loudness.append((at, samples[start : start + _WINDOW].mean()))

        self._connection.emit = take
        await race(
            self._connection.listen(self._setup),
            self._connection.stream_sound(_SAMPLE_RATE, measure),
            wait_at_most(recognised, 2.5 * self._patience.synthesis),
        )
        await self._connection.stop_sound()
        if not finals:
            return "no sentence was recognised. If one was said, check the robot's microphone"
        final = finals[0]
        asked = f"with {self._setup.end_silence:g} s of end silence"
        if not partials:
            return f"it sent no partial transcripts, so there is no thinking ahead, {asked}"
        # Noise after the last partial is no part of the sentence.
        ended = _end_of_speech([each for each in loudness if each[0] <= partials[-1]])
        if ended is None:
            return f"the last partial came {final - partials[-1]:.2f} s before the final, {asked}"
        return (
            f"after the last sound at its microphone, the last of {len(partials)} partials took "
            f"{partials[-1] - ended:.2f} s and the final {final - ended:.2f} s, {asked}"
        )


def _end_of_speech(loudness: list[tuple[float, float]]) -> float | None:
    """The last moment that was a fifth as loud as the loudest."""
    peak = max((level for _, level in loudness), default=0)
    return max((at for at, level in loudness if level > peak / 5), default=None)
