"""Turn-taking as a state machine without I/O: events and the time go in, actions come out."""

from dataclasses import dataclass
from typing import Literal

from robot_controller.config.dialogue import TurnSettings
from robot_controller.text.language import Language
from robot_controller.text.words import words_of

PAUSE = 0.4
"""Seconds without a new word, after which even an unlikely ending is worth a draft."""
MAX_EAGER_DRAFTS = 4
MAX_DRAFTS = 10
"""In one turn, which bounds the wasted requests."""
NOISE = 1.5
"""Seconds for which a voice without words holds back an answer."""
MAX_WITHDRAWALS = 5
"""In one turn, so that the robot gets a word in even in a noisy hall."""
LOST_FINAL = 4.0
"""Seconds past the end silence, after which a partial transcript is taken as final."""
MAX_CHARACTERS = 4000
_FEWEST_EAGER_WORDS = 4


@dataclass(frozen=True)
class Draft:
    """Start a reply, in place of any other, as if `pending` ended the turn. Do not speak it."""

    pending: str


@dataclass(frozen=True)
class Discard:
    """The draft no longer fits."""


@dataclass(frozen=True)
class Remember:
    """Put these words on the timeline."""

    text: str


@dataclass(frozen=True)
class Answer:
    """The turn is over: speak the draft. If there is none, start one."""

    text: str
    speech_ended: float


@dataclass(frozen=True)
class Withdraw:
    """The visitor went on before the first sound: do not speak, but keep the draft."""


@dataclass(frozen=True)
class Interrupt:
    """The visitor cut in: stop speaking."""


Action = Draft | Discard | Remember | Answer | Withdraw | Interrupt


class TurnTaking:
    def __init__(self, settings: TurnSettings, language: Language) -> None:
        self._settings = settings
        self.language = language
        self.interruptible = False
        self.phase: Literal["listening", "answering", "speaking"] = "listening"
        self._start_turn()

    def _start_turn(self) -> None:
        self._finished: list[str] = []
        self._partial = ""
        self._last_word_at = 0.0
        self._voice_at: float | None = None
        self._drafted: tuple[str, ...] | None = None
        self._draft_due: float | None = None
        self._drafts = self._withdrawals = 0

    @property
    def mid_turn(self) -> bool:
        """Whether the visitor has said words that are not yet answered."""
        return bool(self._partial or self._finished)

    @property
    def deadline(self) -> float | None:
        """When `tick` next has something to do."""
        due = (self._draft_due, self._give_up_at)
        return min((at for at in due if at is not None), default=None)

    @property
    def _give_up_at(self) -> float | None:
        if self._partial:
            return self._last_word_at + self._settings.end_silence + LOST_FINAL
        return None if self._voice_at is None else self._voice_at + NOISE

    def voice(self, now: float) -> list[Action]:
        if self.phase != "answering" or self._withdrawals >= MAX_WITHDRAWALS:
            return []
        self._withdrawals += 1
        self.phase, self._voice_at = "listening", now
        return [Withdraw()]

    def partial(self, text: str, now: float) -> list[Action]:
        words = words_of(text)
        if not words or words == words_of(self._partial):
            return []
        actions = self._take_floor(words, now)
        if self.phase != "listening":
            return actions
        self._partial, self._last_word_at = text[:MAX_CHARACTERS], now
        return actions + self._reconsider(now, eager=self._could_be_whole(words))

    def final(self, text: str, now: float, silence: float = 0.0) -> list[Action]:
        words = words_of(text)
        actions = self._take_floor(words, now) if words else []
        if self.phase != "listening":
            return actions
        if words:
            if words != words_of(self._partial):
                self._last_word_at = max(self._last_word_at, now - silence)
            actions += self._remember(text)
        return actions + self._end_turn()

    def typed(self, text: str, now: float) -> list[Action]:
        """Typed words are never dropped: while the robot speaks, they wait for it."""
        self._last_word_at = now
        if self.phase == "speaking":
            return self._remember(text)
        withdrawn: list[Action] = [Withdraw()] if self.phase == "answering" else []
        self._drafted, actions = None, [*withdrawn, Discard()]
        return actions + self._remember(text) + self._end_turn()

    def context_changed(self) -> list[Action]:
        """The scene, or something else that a draft was based on, has materially changed."""
        if self.phase != "listening" or self._drafted is None:
            return []
        self._drafted = None
        return [Discard(), *self._draft()]

    def tick(self, now: float) -> list[Action]:
        if self._give_up_at is not None and now >= self._give_up_at:
            return self.final(self._partial, now)
        if self._draft_due is not None and now >= self._draft_due:
            return self._draft()
        return []

    def robot_started(self) -> list[Action]:
        """The first sound of anything but a filler."""
        self.phase = "speaking"
        self._start_turn()
        return [Discard()]

    def robot_finished(self) -> list[Action]:
        """The robot's turn is over, whether or not it made a sound."""
        was, self.phase = self.phase, "listening"
        if was == "speaking":
            return self._end_turn()
        if was == "answering":
            self._start_turn()
            return [Discard()]
        return []

    def abandon(self) -> list[Action]:
        """Leave unanswered whatever the visitor is saying."""
        self.phase = "listening"
        self._start_turn()
        return [Discard()]

    def _take_floor(self, words: tuple[str, ...], now: float) -> list[Action]:
        if self.phase != "speaking":
            return self.voice(now)
        if not self.interruptible or self.language.backchannels.issuperset(words):
            return []
        self.phase = "listening"
        return [Interrupt()]

    def _remember(self, text: str) -> list[Action]:
        text = text.strip()[:MAX_CHARACTERS]
        self._finished.append(text)
        return [Remember(text)]

    def _words(self) -> tuple[str, ...]:
        return words_of(" ".join([*self._finished, self._partial]))

    def _end_turn(self) -> list[Action]:
        self._partial, self._voice_at, self._draft_due = "", None, None
        actions = self._discard_stale()
        if not self._finished:
            self._start_turn()
            return actions
        self.phase, self._drafted = "answering", self._words()
        return [*actions, Answer(" ".join(self._finished), self._last_word_at)]

    def _discard_stale(self) -> list[Action]:
        if self._drafted in (None, self._words()):
            return []
        self._drafted = None
        return [Discard()]

    def _reconsider(self, now: float, *, eager: bool) -> list[Action]:
        actions = self._discard_stale()
        if eager and self._drafts < MAX_EAGER_DRAFTS:
            return actions + self._draft()
        self._draft_due = now + PAUSE
        return actions

    def _draft(self) -> list[Action]:
        self._draft_due = None
        if not self._settings.think_ahead or self._drafts >= MAX_DRAFTS:
            return []
        self._drafts += 1
        self._drafted = self._words()
        return [Draft(self._partial)]

    def _could_be_whole(self, words: tuple[str, ...]) -> bool:
        language = self.language
        if words in language.whole_turns:
            return True
        fewest = _FEWEST_EAGER_WORDS + (words[-1] in language.weak_endings)
        if len(self._words()) < fewest:
            return False
        if language.unfinished_words:
            return words[-1] not in language.unfinished_words
        return len(words[-1]) > 3  # in most languages the words that lead on are short
