"""The simulated voice: a queue of texts and streamed sounds, each played in its turn."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal
from xml.etree import ElementTree

from robot_controller.concurrency import now
from robot_controller.simulator.actions import STREAMED, ActionLog
from robot_controller.simulator.ears import Ears
from robot_controller.simulator.profile import Quirk, Timing
from robot_controller.simulator.schedule import Schedule
from robot_controller.simulator.sound import Track

Progress = Literal["started", "word", "played", "finished", "aborted", "discarded", "failed"]

_SLICE_SECONDS = 0.1


@dataclass(eq=False)
class Speech:
    """A text, which is synthesised and then spoken word by word."""

    text: str
    report: Callable[["Speech", Progress], None]
    """`aborted` ends one that had begun to sound, `discarded` one that had not."""
    synthesis: float = 0.0
    ready_at: float | None = None
    said: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Stream(Speech):
    """Sound from a client, which plays while it is still arriving."""

    sample_rate: int = 24000
    pcm: bytearray = field(default_factory=bytearray)
    played: int = 0
    complete: bool = False
    waiting: bool = False
    """It is its turn, but it has nothing to play."""


class Mouth:
    """It plans the steps of the first speech in its queue, and reports each as it happens."""

    def __init__(self, timing: Timing, quirks: set[Quirk], log: ActionLog, ears: Ears) -> None:
        self._timing, self._quirks, self._log, self._ears = timing, quirks, log, ears
        self._queue: deque[Speech] = deque()
        self._synthesised: deque[str] = deque(maxlen=1000)
        self._steps = Schedule()
        self._echoes = Schedule()
        self.sounding = False
        self.loudspeaker = Track(pitch=440)

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def say(self, speech: Speech, *, abort: bool) -> None:
        if abort:
            self.stop()
        self._log.add("say", speech.text)
        if Quirk.SYNTHESISES_AHEAD in self._quirks:
            self._synthesise(speech)
        self._queue.append(speech)
        if len(self._queue) == 1:
            self._take_up(speech)

    def feed(self, stream: Stream, pcm: bytes, *, last: bool = False) -> None:
        if stream in self._queue:
            stream.pcm += pcm
            stream.complete = last
            if stream.waiting:
                self._take_up(stream)

    def stop(self) -> None:
        self._steps.clear()
        self.loudspeaker.cut()
        while self._queue:
            self._end("aborted" if self.sounding else "discarded")

    def forget(self) -> None:
        """Lose the synthesised speech, as after a change of voice."""
        self._synthesised.clear()

    def _synthesise(self, speech: Speech) -> float:
        """Return when it is ready. Texts are synthesised one at a time."""
        if speech.ready_at is None:
            if speech.text not in self._synthesised:
                speech.synthesis = self._timing.scaled(self._timing.synthesis)
            earlier = [each.ready_at for each in self._queue if each.ready_at is not None]
            speech.ready_at = max([now(), *earlier]) + speech.synthesis
        return max(speech.ready_at, now())

    def _take_up(self, speech: Speech) -> None:
        if isinstance(speech, Stream):
            speech.waiting = len(speech.pcm) - speech.played < 2 and not speech.complete
            if not speech.waiting:
                at = now() + (0 if self.sounding else self._timing.scaled(self._timing.stream))
                self._steps.add(at, partial(self._play, speech, at))
            return
        at, words = self._synthesise(speech), self._words(speech.text)
        if words is None:
            self._steps.add(at, partial(self._next, "failed"))
            return
        self._steps.add(at, partial(self._start, speech, " ".join(words)))
        length = self._timing.scaled(self._timing.robot_word)
        for index, word in enumerate(words):
            self._steps.add(at + index * length, partial(self._utter, speech, word, length))
        self._steps.add(at + len(words) * length, partial(self._next, "finished"))

    def _play(self, stream: Stream, at: float) -> None:
        """Play the next slice, which is due at that time."""
        if not self.sounding:
            stream.said.append(STREAMED)
            self._start(stream, STREAMED)
        size = min(int(stream.sample_rate * _SLICE_SECONDS), (len(stream.pcm) - stream.played) // 2)
        if size:
            pcm = bytes(stream.pcm[stream.played : stream.played + 2 * size])
            stream.played += len(pcm)
            stream.report(stream, "played")
            self._log.play(pcm, stream.sample_rate)
            self.loudspeaker.add(at, pcm, stream.sample_rate * self._timing.speed)
            at += self._timing.scaled(size / stream.sample_rate)
            self._steps.add(at, partial(self._play, stream, at))
        elif stream.complete:
            self._next("finished")
        else:
            stream.waiting = True

    def _words(self, text: str) -> list[str] | None:
        if Quirk.MUTE in self._quirks:
            return None
        if Quirk.PARSES_MARKUP in self._quirks:
            try:
                text = "".join(ElementTree.fromstring(f"<speak>{text}</speak>").itertext())
            except ElementTree.ParseError:
                return None
        return text.split()

    def _start(self, speech: Speech, text: str) -> None:
        self._synthesised.append(speech.text)
        self.sounding = True
        self._log.add("sound_started", text)
        if not isinstance(speech, Stream) or Quirk.ANNOUNCES_STREAMS in self._quirks:
            self._ears.robot_starts()
            speech.report(speech, "started")

    def _utter(self, speech: Speech, word: str, length: float) -> None:
        speech.said.append(word)
        speech.report(speech, "word")
        self.loudspeaker.hum(now(), length)
        if Quirk.ECHO in self._quirks:
            at = now() + self._timing.scaled(self._timing.echo)
            self._echoes.add(at, partial(self._ears.word_starts, at))
            self._echoes.add(at + length, partial(self._ears.word_ends, at + length, word))

    def _next(self, outcome: Progress) -> None:
        self._end(outcome)
        if self._queue:
            self._take_up(self._queue[0])

    def _end(self, outcome: Progress) -> None:
        speech = self._queue.popleft()
        speech.report(speech, outcome)
        if self.sounding:
            self.sounding = False
            self._log.add("sound_ended", " ".join(speech.said))
            self._ears.robot_ends()
