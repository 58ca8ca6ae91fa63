"""The simulated recogniser: words in the room go in, late reports come out."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from robot_controller.concurrency import now
from robot_controller.simulator.actions import ActionLog
from robot_controller.simulator.profile import Quirk, Timing
from robot_controller.simulator.schedule import Schedule

Report = Literal["opened", "voice", "partial", "final", "closed"]
Cause = Literal["stopped", "robot_speak", "speech_end", "silence_timeout"]


@dataclass
class Listen:
    """What a client asked of the recogniser."""

    report: Callable[[Report, str], None]
    """Gets each report with its text, or with the cause for `closed`."""
    end_silence: float
    no_speech: float | None
    """Close after this long without a voice."""
    closes_after_speech: bool = True
    closes_for_robot: bool = False
    resumes_after_robot: bool = False
    concat: bool = False
    earlier: list[str] = field(default_factory=list)


class Ears:
    """It serves one listen at a time, and splits what it hears at each end silence."""

    def __init__(self, timing: Timing, quirks: set[Quirk], log: ActionLog) -> None:
        self._timing, self._quirks, self._log = timing, quirks, log
        self.listen: Listen | None = None
        self.attended = False
        """Whether a client receives what is heard."""
        self._suspended: Listen | None = None
        self._stretch: list[str] | None = None
        self._guesses: list[str] = []
        self._unreported: list[str] = []
        """The words for which no final transcript has been sent."""
        self._sounding = 0
        self._robot_speaks = False
        self._silence = Schedule()
        self._reports = Schedule()

    def open(self, listen: Listen) -> None:
        self.listen, self._suspended = listen, None
        self.attended = True
        self._log.add("listening", "on")
        listen.report("opened", "")
        self._expect_speech(now())

    def leave_open(self) -> None:
        """Begin with the listen of a client that is gone."""
        self.listen = Listen(lambda *_: None, 1.0, no_speech=None, closes_after_speech=False)

    def abandon(self) -> None:
        """The client is gone, but its listen stays in the way."""
        if self.attended:
            self.attended = False
            self._log.add("listening", "off")

    def close(self, cause: Cause) -> None:
        listen, self.listen, self._suspended, self._stretch = self.listen, None, None, None
        self._silence.clear()
        self._reports.clear()
        self.abandon()
        words, self._unreported = self._unreported, []
        if listen is not None:
            if words and Quirk.FINAL_AFTER_STOP in self._quirks:
                listen.report("final", " ".join(words))
            listen.report("closed", cause)

    def robot_starts(self) -> None:
        self._robot_speaks = True
        if (listen := self.listen) is None:
            return
        if Quirk.CONCAT_OUTLASTS_SPEECH not in self._quirks:
            listen.earlier.clear()
        if listen.closes_for_robot:
            self.close("robot_speak")
            self._suspended = listen if listen.resumes_after_robot else None

    def robot_ends(self) -> None:
        self._robot_speaks = False
        if self._suspended is not None:
            self.open(self._suspended)

    def word_starts(self, at: float) -> None:
        self._sounding += 1
        self._notice_voice(at)

    def word_ends(self, at: float, word: str, guess: str | None = None) -> bool:
        """Return whether anyone heard it. An empty word is a noise. Partials have the `guess`."""
        self._sounding -= 1
        heard = self._notice_voice(at)
        listen, stretch = self.listen, self._stretch
        if listen is None or stretch is None:
            return False
        if heard and word:
            stretch.append(word)
            self._unreported.append(word)
            self._guesses += (word if guess is None else guess).split()
            plain = re.sub(r"[^\w\s'-]", "", " ".join(listen.earlier + self._guesses)).lower()
            self._late(at, lambda: listen.report("partial", plain))
        if not self._sounding:
            end = at + self._timing.scaled(listen.end_silence)
            self._silence.add(end, lambda: self._end_stretch(end, listen, stretch))
        return heard and self.attended

    def _notice_voice(self, at: float) -> bool:
        listen = self.listen
        drowned_out = self._robot_speaks and Quirk.NO_BARGE_IN in self._quirks
        if listen is None or drowned_out or Quirk.SILENTLY_DEAF in self._quirks:
            return False
        self._silence.clear()
        if self._stretch is None:
            self._stretch, self._guesses = [], []
            self._late(at, lambda: listen.report("voice", ""))
        return True

    def _end_stretch(self, at: float, listen: Listen, words: list[str]) -> None:
        self._stretch = None
        text = " ".join(listen.earlier + words)
        if listen.concat:
            listen.earlier += words

        def report() -> None:
            del self._unreported[: len(words)]
            listen.report("final", text)
            if listen.closes_after_speech:
                self.close("speech_end")

        self._late(at, report)
        self._expect_speech(at)

    def _expect_speech(self, at: float) -> None:
        if self.listen is not None and self.listen.no_speech is not None:
            end = at + self._timing.scaled(self.listen.no_speech)
            self._silence.add(end, lambda: self.close("silence_timeout"))

    def _late(self, at: float, report: Callable[[], None]) -> None:
        self._reports.add(at + self._timing.scaled(self._timing.recognition), report)
