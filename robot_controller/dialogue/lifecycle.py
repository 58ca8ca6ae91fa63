"""Decides, without I/O, whether the robot takes visitors, and holds what outlasts a visit."""

import math
from typing import Literal, get_args

from robot_controller.commands import NewVisit
from robot_controller.config.settings import Settings
from robot_controller.dialogue.instructions import Instructions
from robot_controller.events import EndReason, Microphone, Mode
from robot_controller.text.language import Language

_FINAL_TRANSCRIPT_DELAY = 0.6
_DOUBLE_CLICK = 1.0


class Lifecycle:
    """The way from idle, through awaiting consent, to a visit and back."""

    def __init__(
        self,
        settings: Settings,
        language: Language,
        *,
        mode: Mode | None = None,
        microphone: Microphone = "automatic",
        paused: bool = False,
        by_appointment: bool = False,
        cut_off: str | None = None,
    ) -> None:
        """The keywords are how it stood before a restart."""
        self._settings = settings
        self.stage: Literal["idle", "expecting", "visit"] = "idle"
        self.awaited: NewVisit | None = None
        self.paused, self.microphone, self.cut_off = paused, microphone, cut_off
        self.language = language
        """Between visits, and at the start of each whose condition names none."""
        self.instructions = Instructions()
        """For the present visitor, or else the next."""
        self._mode = mode or settings.wizard.mode
        self._by_appointment = by_appointment or settings.study.require_consent
        self._last_named: tuple[NewVisit | None, float] = (None, -math.inf)
        self._refuser_is_near = False
        self._is_open = True
        self._kept_before: str | None = None
        self._microphone_closes_at = -math.inf

    @property
    def mode(self) -> Mode:
        return self.instructions.mode or self._mode

    @property
    def by_appointment(self) -> bool:
        """Whether only the operator can start a visit."""
        return self._by_appointment or self._refuser_is_near

    @property
    def awaits_consent(self) -> bool:
        return self.stage == "expecting" and self._settings.study.require_consent

    def language_for(self, own: Language) -> Language:
        """A visit's: the one chosen for it, else its condition's `own`, else the standing one."""
        is_its_own = own.tag != self._settings.voice.language or own.tag == self.language.tag
        return self.instructions.language or (own if is_its_own else self.language)

    @property
    def resting(self) -> bool:
        return not self._is_open and self.stage == "idle"

    @property
    def takes_visitors(self) -> bool:
        return self.stage == "idle" and not (self.paused or self.by_appointment or self.resting)

    def microphone_is_open(self, now: float) -> bool:
        return self.microphone != "closed" or now < self._microphone_closes_at

    def set_microphone(self, microphone: Microphone, end_silence: float, now: float) -> None:
        """Words spoken before the button was let go have yet to be recognised."""
        if self.microphone == "open":
            self._microphone_closes_at = now + end_silence + _FINAL_TRANSCRIPT_DELAY
        self.microphone = microphone

    def set_paused(self, paused: bool) -> None:
        self.paused = paused

    def set_mode(self, mode: Mode) -> None:
        """The operator's choice. In place of a protocol's mode, it goes with the visit.

        Once they have changed their standing mode in a visit, that follows their later choices too.
        """
        if self.instructions.mode:
            self.instructions.mode = mode
        if self.instructions.changed_standing_mode or not self.instructions.mode:
            self._mode = mode
            self.instructions.changed_standing_mode = self.stage == "visit"
        self.instructions.chosen_mode = mode if self.stage == "visit" else None

    def override_mode(self, mode: Mode | None) -> None:
        """Take a condition's or phase's mode, unless the operator chose a stricter one."""
        chosen, strictness = self.instructions.chosen_mode, get_args(Mode).index
        is_stricter = chosen is not None and strictness(chosen) > strictness(mode or self._mode)
        self.instructions.mode = chosen if is_stricter else mode

    def set_language(self, language: Language) -> None:
        if self.stage == "idle":
            self.language = language
        else:
            self.instructions.language = language

    def observe(self, *, is_open: bool, refuser_is_near: bool) -> None:
        self._is_open = is_open
        self._refuser_is_near &= refuser_is_near

    def is_repeat(self, command: NewVisit, now: float) -> bool:
        """Whether it only names once more the participant who has just been named."""
        named, at = self._last_named
        is_again = command == self.awaited or (command == named and now - at < _DOUBLE_CLICK)
        return is_again and command.participant is not None and self.stage != "idle"

    def expect(self, command: NewVisit, now: float) -> None:
        """The operator has named the next visitor, so nobody else may slip in before them."""
        cut_off = self.cut_off if self.cut_off == command.participant else None
        self.decline()
        self._by_appointment = (
            command.participant is not None or self._settings.study.require_consent
        )
        self._refuser_is_near, self.cut_off = False, cut_off
        self.stage, self.awaited = "expecting", command
        self._last_named = command, now
        self._kept_before = self.instructions.kept

    def decline(self) -> None:
        """Forget the visitor who was expected, with all that was said of them."""
        if self.stage == "expecting":
            self.stage, self.awaited, self.cut_off = "idle", None, None
            self.instructions = self.instructions.for_next_visitor(self._kept_before)

    def visit_started(self) -> None:
        self.stage, self.awaited, self.cut_off = "visit", None, None

    def visit_ended(self, reason: EndReason, *, anonymous: bool, refuser_is_near: bool) -> None:
        self.stage = "idle"
        self.instructions = self.instructions.for_next_visitor(
            self.instructions.kept if anonymous and reason != "withdrawn" else None
        )
        if reason == "withdrawn":
            # If they cannot be seen to leave, only the operator can know that they have.
            self._refuser_is_near = refuser_is_near
            self._by_appointment |= not refuser_is_near
