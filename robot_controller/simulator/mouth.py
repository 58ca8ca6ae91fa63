"""The simulated voice: a queue of utterances, each synthesised and then spoken word by word."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal
from xml.etree import ElementTree

from robot_controller.concurrency import now
from robot_controller.simulator.actions import ActionLog
from robot_controller.simulator.ears import Ears
from robot_controller.simulator.profile import Quirk, Timing
from robot_controller.simulator.schedule import Schedule

Progress = Literal["started", "word", "finished", "aborted", "discarded", "failed"]


@dataclass
class Speech:
    text: str
    report: Callable[["Speech", Progress], None]
    """`aborted` ends one that had begun to sound, `discarded` one that had not."""
    synthesis: float = 0.0
    said: list[str] = field(default_factory=list)


class Mouth:
    def __init__(self, timing: Timing, quirks: set[Quirk], log: ActionLog, ears: Ears) -> None:
        self._timing, self._quirks, self._log, self._ears = timing, quirks, log, ears
        self._queue: deque[Speech] = deque()
        self._synthesised: deque[str] = deque(maxlen=1000)
        self._steps = Schedule()
        self._echoes = Schedule()
        self.sounding = False

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def say(self, speech: Speech, *, abort: bool) -> None:
        if abort:
            self.stop()
        self._log.add("say", speech.text)
        self._queue.append(speech)
        if len(self._queue) == 1:
            self._synthesise(speech)

    def stop(self) -> None:
        self._steps.clear()
        while self._queue:
            self._end("aborted" if self.sounding else "discarded")

    def forget(self) -> None:
        """Lose the synthesised speech, as after a change of voice."""
        self._synthesised.clear()

    def _synthesise(self, speech: Speech) -> None:
        if speech.text not in self._synthesised:
            speech.synthesis = self._timing.scaled(self._timing.synthesis)
        at = now() + speech.synthesis
        words = self._words(speech.text)
        if words is None:
            self._steps.add(at, partial(self._next, "failed"))
            return
        self._steps.add(at, partial(self._start, speech, words))
        length = self._timing.scaled(self._timing.robot_word)
        for index, word in enumerate(words):
            self._steps.add(at + index * length, partial(self._utter, speech, word, length))
        self._steps.add(at + len(words) * length, partial(self._next, "finished"))

    def _words(self, text: str) -> list[str] | None:
        if Quirk.MUTE in self._quirks:
            return None
        if Quirk.PARSES_MARKUP in self._quirks:
            try:
                text = "".join(ElementTree.fromstring(f"<speak>{text}</speak>").itertext())
            except ElementTree.ParseError:
                return None
        return text.split()

    def _start(self, speech: Speech, words: list[str]) -> None:
        self._synthesised.append(speech.text)
        self.sounding = True
        self._log.add("sound_started", " ".join(words))
        self._ears.robot_starts()
        speech.report(speech, "started")

    def _utter(self, speech: Speech, word: str, length: float) -> None:
        speech.said.append(word)
        speech.report(speech, "word")
        if Quirk.ECHO in self._quirks:
            at = now() + self._timing.scaled(self._timing.echo)
            self._echoes.add(at, partial(self._ears.word_starts, at))
            self._echoes.add(at + length, partial(self._ears.word_ends, at + length, word))

    def _next(self, outcome: Progress) -> None:
        self._end(outcome)
        if self._queue:
            self._synthesise(self._queue[0])

    def _end(self, outcome: Progress) -> None:
        speech = self._queue.popleft()
        speech.report(speech, outcome)
        if self.sounding:
            self.sounding = False
            self._log.add("sound_ended", " ".join(speech.said))
            self._ears.robot_ends()
