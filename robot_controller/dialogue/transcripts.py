"""Turns a recogniser's reports into stretches of speech, each given once and without echo."""

import math
from dataclasses import dataclass, replace

from robot_controller.dialogue.echo import EchoGuard
from robot_controller.robots.base import LONGEST_LISTEN, Transcript
from robot_controller.text.words import SECONDS_A_WORD, WORD, words_of

LOST_FINAL = 2.0
"""Seconds past the end silence, after which a partial transcript is taken as final."""
_LONGEST_STRETCH = 20.0
_FASTEST_WORD, _SLOWEST_WORD = 0.2, 0.5
_SHORTEST_SPEECH = 0.8
"""Seconds of sound that are more than a cough."""
_NOISE_WORDS = 2
"""A recogniser that takes back more words than these has failed, rather than thought again."""
_LONG_SENTENCE = 6
_REPEAT_WINDOW = 1.0
_JUST_NOW = 0.6
REPORT_DELAY = 0.2
"""Seconds that a recogniser may take to report a voice."""


@dataclass(frozen=True)
class Stretch:
    """The visitor's words since they last fell silent. There may be none."""

    text: str
    final: bool
    began: float
    ended: float
    late: bool = False
    """It only completes a stretch that was already given as final."""
    missed: bool = False
    """Someone spoke, but their words could not be had."""


class Transcripts:
    """A state machine without I/O that owns the stretch of speech that is under way."""

    def __init__(self, echo: EchoGuard) -> None:
        self._echo = echo
        self._began: float | None = None
        self._partial = ""
        self._changed_at = self._given_at = -math.inf
        self._given: tuple[str, ...] = ()
        """The words of a stretch that was closed before its final came."""
        self._last_final: tuple[tuple[str, ...], float] = ((), -math.inf)
        self._reports_voice = False
        self._cut_at = self._listen_began = -math.inf
        self._unheard_until = -math.inf
        self._is_foreign = False

    def deadline(self, end_silence: float) -> float | None:
        """When to `close` the stretch, since its final will not come."""
        if self._began is None:
            return None
        return self._changed_at + (end_silence + LOST_FINAL if self._partial else _LONGEST_STRETCH)

    @property
    def began(self) -> float | None:
        """When the stretch that is under way did."""
        return self._began

    def stranger_speaking(self, now: float) -> bool:
        """Whether a stretch that was `cut` may still be going on."""
        is_fresh = self._began is not None and now - self._changed_at < LOST_FINAL
        return (self._is_foreign and is_fresh) or now < self._unheard_until

    def is_between_listens(self, now: float) -> bool:
        """Whether nobody can be in mid-sentence, even for a robot that reports no voice."""
        return not _JUST_NOW < now - self._listen_began < LONGEST_LISTEN

    def microphone(self, is_open: bool, now: float) -> None:
        self._listen_began = now if is_open else -math.inf
        if is_open:
            self._echo.microphone_opened(now)
        else:
            self._unheard_until = -math.inf

    def reconnected(self) -> None:
        """What the old connection had yet to report will not come, and the API may be another."""
        self._given, self._last_final, self._reports_voice = (), ((), -math.inf), False

    def voice(self, now: float) -> Stretch | None:
        """A new stretch begins. Returns the one before, if its final has not come."""
        last = self.close() if self._partial else None
        self._reports_voice = True
        # A new listen may have cut into their words.
        self._is_foreign &= bool(self._given) and now - self._changed_at < LOST_FINAL
        self._is_foreign |= now < self._unheard_until
        self._began, self._changed_at = now, now
        return last

    def take(self, transcript: Transcript, now: float) -> Stretch | None:
        """None if it tells nothing new."""
        words, final = words_of(transcript.text), transcript.final
        if self._began is None and not self._goes_on(words, transcript, now):
            self._given, self._is_foreign = (), False
        elif self._began is not None and self._given and not self._partial:
            is_prompt = final and now - self._given_at < LOST_FINAL
            if is_prompt and self._goes_on(words, transcript, now):
                return self._rest_of_the_last(transcript, now)
            if len(words) <= len(self._given) or words[: len(self._given)] != self._given:
                self._given = ()
        if not final:
            if not words or words == words_of(self._partial):
                return None
            self._began = now - SECONDS_A_WORD if self._began is None else self._began
            self._partial, self._changed_at = transcript.text, now
            return self._stretch(transcript.text, False, now)
        if self._is_repeat(words, transcript, now):
            return None
        stretch = self._final(transcript, now)
        self._last_final, self._listen_began = (words, now), now
        self._began, self._partial, self._given = None, "", ()
        self._is_foreign, self._unheard_until = False, -math.inf
        return stretch

    def close(self) -> Stretch | None:
        """Take the words so far as final. Whatever is yet reported of them is not given again."""
        if self._began is None:
            return None
        stretch = self._stretch(self._partial, True, self._changed_at)
        self._given, self._given_at = words_of(self._partial) or self._given, self._changed_at
        self._began, self._partial = None, ""
        return stretch

    def cut(self, now: float) -> Stretch | None:
        """The visit is over: return its last words, and give no more of that stretch to anyone."""
        self._cut_at = now
        last = None if self._began is None else self._stretch(self._partial, True, self._changed_at)
        self._is_foreign = self._began is not None or bool(self._given)
        return last

    def expect_unreported(self, now: float, *, reports_voice: bool) -> None:
        """The visitor may have begun a sentence that the robot has yet to report. Cut that too."""
        self._unheard_until = now + (REPORT_DELAY if reports_voice else LONGEST_LISTEN)

    def _rest_of_the_last(self, transcript: Transcript, now: float) -> Stretch | None:
        """A final that a new voice has overtaken. That voice's stretch goes on."""
        rest = self._stretch(transcript.text, True, now - transcript.silence)
        self._given = ()
        return replace(rest, late=True) if rest.text else None

    def _final(self, transcript: Transcript, now: float) -> Stretch:
        text, ended = transcript.text, now - transcript.silence
        count = len(words_of(text))
        if self._partial:
            if not count and len(words_of(self._partial)) > _NOISE_WORDS:
                text = self._partial
            if count <= len(words_of(self._partial)):
                ended = self._changed_at
        if self._began is not None:
            stretch = self._stretch(text, True, max(ended, self._began))
            missed = not words_of(text) and ended - self._began >= _SHORTEST_SPEECH
            # One that was first reported just after the cut may be the new visitor's after all.
            is_in_doubt = count > 0 and 0 <= self._began - self._cut_at < REPORT_DELAY
            return replace(stretch, missed=is_in_doubt if self._is_foreign else missed)
        if self._given:
            return replace(self._stretch(text, True, ended), late=True)
        since = -math.inf if transcript.listening_since is None else transcript.listening_since
        if max(since, ended - REPORT_DELAY - _SLOWEST_WORD * count) < self._cut_at:
            # It may well be the last visitor's. If it was not, it is asked for again.
            return Stretch("", True, ended, ended, missed=count > 0)
        stretch = self._stretch(text, True, ended)
        return replace(stretch, began=min(ended, max(stretch.began, since)))

    def _goes_on(self, words: tuple[str, ...], transcript: Transcript, now: float) -> bool:
        """Whether it is more of the stretch that was closed, although a word may have changed."""
        # One word in common soon means nothing.
        patience = _LONGEST_STRETCH if len(self._given) > 1 else 3 * LOST_FINAL
        if transcript.listening_since is not None or now - self._given_at > patience:
            return False
        return 2 * sum(word in words for word in self._given) > len(self._given)

    def _is_repeat(self, words: tuple[str, ...], transcript: Transcript, now: float) -> bool:
        last, at = self._last_final
        if not words or words != last or self._began is not None:
            return False
        window = _LONGEST_STRETCH if self._reports_voice else _REPEAT_WINDOW
        return transcript.listening_since is None and now - at < window

    def _stretch(self, text: str, final: bool, ended: float) -> Stretch:
        if self._given:
            starts = [word.start() for word in WORD.finditer(text)][len(self._given) :]
            text = text[starts[0] :] if starts else ""
        count = len(words_of(text))
        began = ended - SECONDS_A_WORD * count if self._began is None else self._began
        latest = ended - _FASTEST_WORD * count
        # A long sentence that comes quicker than anyone speaks may be the robot's, reported late.
        is_late_echo = count >= _LONG_SENTENCE and not self._echo.without_echo(text, latest)
        if not count or self._is_foreign or is_late_echo:
            return Stretch("", final, began, ended)
        onset = latest if self._began is None else began
        own = self._echo.without_echo(text, onset).strip()
        if 0 < len(words_of(own)) < count:  # it began as echo, and the visitor's part began later
            began = max(began, ended - SECONDS_A_WORD * len(words_of(own)))
        return Stretch(own, final, began, ended)
