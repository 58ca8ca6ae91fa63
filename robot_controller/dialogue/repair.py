"""Keeps track, without I/O, of what the robot has asked and may ask again."""

import math

from robot_controller.dialogue.turn import Turn
from robot_controller.text.endings import is_question


class Repair:
    """Allows one re-prompt for a question, and one "Pardon?" until words are heard again."""

    def __init__(self) -> None:
        self.question: Turn | None = None
        """The protocol's, until it has been answered."""
        self._last_asked: str | None = None
        self.asked_at = -math.inf
        """When the robot finished a question that is still unanswered."""
        self.waiting_since: float | None = None
        """Set while a re-prompt is owed."""
        self._text: str | None = None
        self._may_pardon = True
        self._asked_again = self._has_hesitated = False

    @property
    def asked(self) -> str | None:
        """What has yet to be answered: the protocol's question, or else the robot's last."""
        return self.question.text if self.question else self._last_asked

    def moved_on(self) -> None:
        self.question = self._last_asked = self.waiting_since = None

    def line_queued(self, line: Turn) -> None:
        self._asked_again = False
        self.question = line if line.asks_protocols_question else None

    def robot_finished(self, turn: Turn, spoken: str, now: float) -> bool:
        """Returns whether it has just asked something."""
        self._asked_again |= bool(spoken) and turn.cue == "reprompt"
        if spoken and (turn.kind == "operator" or turn.words) and not turn.is_repeat:
            self.question = None
        asks = turn.stage == "playing" and (is_question(spoken) or turn.asks_protocols_question)
        if spoken and turn.kind != "repair":
            # An operator's "Take your time" leaves the question standing.
            standing = self._last_asked if turn.kind == "operator" else None
            self._last_asked, self._has_hesitated = spoken if asks else standing, False
        self._has_hesitated |= bool(spoken) and turn.cue == "reprompt"
        if asks:
            self.asked_at = now
        if asks and turn.kind != "repair":
            self.waiting_since, self._text = now, turn.text if turn.kind == "line" else None
        self.hold_to_question(now)
        return asks

    def hold_to_question(self, now: float) -> None:
        """Whatever came between, the protocol's question still wants its answer."""
        if self.question and not self._asked_again:
            self.waiting_since, self._text = now, self.question.text

    def words_heard(self, *, as_answer: bool) -> None:
        self.asked_at, self._may_pardon = -math.inf, True
        if as_answer:
            self._last_asked = None
            self.cancel()

    def allow_hesitation(self) -> bool:
        """Once, or while a re-prompt is owed. After that, "mm" may be all that they will say."""
        may, self._has_hesitated = not self._has_hesitated, True
        return may or self.waiting_since is not None

    def put_off(self, now: float) -> None:
        if self.waiting_since is not None:
            self.waiting_since = now

    def cancel(self) -> None:
        self.waiting_since = None

    def take_reprompt(self, now: float) -> Turn:
        self.cancel()
        return Turn("repair", now, self._text, cue="reprompt")

    def take_pardon(self) -> bool:
        may, self._may_pardon = self._may_pardon, False
        return may
