"""Decides which of the robot's transcripts are a visitor's words to us."""

import math
from dataclasses import replace

from robot_controller.concurrency import now
from robot_controller.dialogue.echo import EchoGuard
from robot_controller.events import Microphone
from robot_controller.robots.base import Transcript
from robot_controller.text.words import words_of

_FASTEST_WORD = 0.2
_FINAL_TRANSCRIPT_DELAY = 0.6


class Ears:
    def __init__(self, echo: EchoGuard) -> None:
        self._echo = echo
        self.microphone: Microphone = "automatic"
        self._closes_at = -math.inf
        self._cut_off_at = -math.inf
        self._voice_began: float | None = None

    @property
    def open(self) -> bool:
        return self.microphone != "closed" or now() < self._closes_at

    def set_microphone(self, microphone: Microphone, end_silence: float) -> None:
        """Words spoken before the button was let go have yet to be recognised."""
        was_held = self.microphone == "open"
        self._closes_at = now() + (end_silence + _FINAL_TRANSCRIPT_DELAY if was_held else 0)
        self.microphone = microphone

    def cut_off(self) -> None:
        """Speech that is under way belongs to a visit that has just been ended."""
        self._cut_off_at = now()

    def voice_began(self) -> None:
        self._voice_began = now()

    def voice_lost(self) -> None:
        self._voice_began = None

    def sift(self, transcript: Transcript, *, wanted: bool) -> Transcript:
        """Without the words that are echo or not for us, which may leave none."""
        onset = self._voice_began
        if onset is None:
            onset = now() - transcript.silence - _FASTEST_WORD * len(words_of(transcript.text))
        self._voice_began = None if transcript.final else onset
        if not wanted or onset < self._cut_off_at:
            return replace(transcript, text="")
        return replace(transcript, text=self._echo.without_echo(transcript.text, onset))
