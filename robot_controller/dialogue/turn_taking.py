"""Decides who speaks when, as a state machine without I/O."""

import math
import random
from collections import deque
from dataclasses import replace

from robot_controller.dialogue.drafting import Drafting
from robot_controller.dialogue.repair import Repair
from robot_controller.dialogue.turn import (
    Action,
    Drop,
    Halt,
    Hush,
    Propose,
    Report,
    Rules,
    Speak,
    Think,
    Thought,
    Turn,
    UseTools,
    Words,
)
from robot_controller.errors import CommandError
from robot_controller.text.endings import is_hesitation

NOISE = 1.5
"""Seconds for which a voice without words holds the robot back."""
MAX_NOISES = 5
"""In one turn, so that the robot gets a word in even in a noisy hall."""
MAX_WAITING = 20
LINE_PATIENCE = 5.0
"""Seconds for which a line lets the visitor finish their sentence."""
UNREPORTED_SPEECH = 1.0
"""Seconds that a sentence which has just ended takes to be reported."""
SECOND_THOUGHTS = 0.95
"""Seconds in which a visitor can take their words back, before a tool or a sound commits them."""
_AT_ONCE = 0.05
TALKING_ON = 0.5
"""A voice this soon after a line that cut into a sentence is the rest of that sentence."""
LAST_WORDS = 1.5
"""A "yes" this near the end of a question answers it."""


class TurnTaking:
    """Owns the whole turn: the visitor's unanswered words, drafts, approval and the robot's queue.

    Tell it what happened, then take `next_action` until there is none, and again at `deadline`.
    Every `Words` given to it comes back in exactly one `Report`, in order.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._actions: deque[Action] = deque()
        self._drafting = Drafting(self._actions.append)
        self._words: list[Words] = []
        self._partial = ""
        self._quiet_at = -math.inf
        self._noises = 0
        self._closed = False
        self._waiting: deque[Turn] = deque()
        self._left_to_wizard: Turn | None = None
        self._repair = Repair()
        self._robot_finished_at = self._line_at = -math.inf
        """Words that began before the protocol's last line are no answer to it."""
        self._cut_in = False
        self.current: Turn | None = None
        self.deadline: float | None = None

    @property
    def asked_at(self) -> float:
        return self._repair.asked_at

    @property
    def has_words(self) -> bool:
        """Whether the visitor has said anything that no turn has yet taken up."""
        return bool(self._words or (self._partial and not self._closed))

    @property
    def visitor_is_speaking(self) -> bool:
        return bool(self._partial)

    @property
    def busy(self) -> bool:
        return bool(self.current or self.has_words or self._next_in_line)

    def next_action(self, now: float) -> Action | None:
        if not self._actions:
            self.deadline = None
            if self.current:
                self._carry_on(self.current, now)
            else:
                self._choose(now)
            self._think_ahead(now)
        return self._actions.popleft() if self._actions else None

    # What the visitor does

    def voice(self, now: float) -> None:
        """A sound began, which may be speech or a cough."""
        turn = self.current
        if self._noises < MAX_NOISES and not (turn and turn.committed_at is not None):
            self._noises += 1
            self._quiet_at = max(self._quiet_at, now + NOISE)
            if turn and turn.stage == "playing":
                self._withdraw(turn)

    def someone_speaks(self, now: float) -> None:
        """Whoever thinks aloud or confers is not asked again until they have long been silent."""
        self._repair.put_off(now)

    def partial(self, text: str) -> None:
        is_last_sentence = self._closed and self._partial  # a closing line waits for its end
        self._partial = text if is_last_sentence or self._takes_floor(text) else ""

    def final(self, words: Words | None, now: float) -> None:
        """A stretch of speech has ended, with or without words."""
        self._partial, self._quiet_at = "", -math.inf
        if words:
            is_answer = words.wants_answer and (words.began or now) >= self._line_at
            is_answer = is_answer and self._takes_floor(words.text)
            self._add(words, is_answer and not self._is_put_off(words, now))
        last = self._words[-1] if self._words else None
        if last and last.began is not None and self._rules.language.endings.lead_on(last.text):
            self._quiet_at = last.ended + self._rules.settings.patience

    def late_words(self, words: Words, now: float) -> None:
        """The rest of a stretch that had been taken as finished. It makes no turn of its own."""
        if self._words:
            self.final(words, now)
        elif (turn := self._left_to_wizard or self.current) and turn.takes_late_words:
            turn.words.append(words)
        else:
            self._add(words, wants_answer=False)

    def typed(self, words: Words) -> None:
        """While the robot speaks, typed words wait for it."""
        self._give_way()
        self._add(words, not self._is_put_off(words, words.ended))

    def not_understood(self, now: float) -> None:
        if not self.busy and self._repair.take_pardon():
            self.offer(Turn("repair", now, self._rules.language.pardon))

    # What the operator and the protocol do

    def queue(self, turn: Turn) -> None:
        if len(self._waiting) >= MAX_WAITING and turn.kind != "line":
            raise CommandError(f"{MAX_WAITING} lines are already waiting to be spoken.")
        current = self.current
        by_wizard = turn.kind == "operator" and self._rules.mode == "approve"
        if by_wizard and current and current.stage in ("thinking", "approval"):
            current.say_id = turn.say_id
            self._decide(current, turn.text, turn.asked_at)
        else:
            self._waiting.append(turn)
        if turn.kind == "line":
            self._repair.line_queued(turn)

    def move_on(self) -> None:
        """The protocol has left its question."""
        self._repair.moved_on()

    def repeat(self, line: Turn, now: float) -> None:
        """Say it again before anything else, since it was cut short."""
        self._waiting.appendleft(Turn(line.kind, now, line.text, position=line.position))

    def offer(self, turn: Turn) -> None:
        """Queue a turn that the robot thought of itself."""
        if not (self._closed or self._rules.paused or len(self._waiting) >= MAX_WAITING):
            self._waiting.append(replace(turn, optional=True))

    def approve(self, text: str | None, proposal: int | None, now: float) -> None:
        self._decide(self._proposed(proposal), text, now)

    def regenerate(self) -> None:
        if (turn := self._proposed(None)).text is not None:
            raise CommandError("That is a fixed line. Accept it, edit it or stop.")
        self._drafting.drop(but=turn.thought)
        if turn.thought:
            self._actions.append(Drop(turn.thought))
        turn.stage, turn.thought = "thinking", Thought(turn.heard, cue=turn.cue)
        self._actions.append(Think(turn.thought, draft=False))

    def stop(self, now: float) -> None:
        """Drop all that was to be said, and leave unanswered what has been heard."""
        self._waiting.clear()
        self._fall_silent(now)
        self._repair.hold_to_question(now)

    def close(self) -> None:
        """Answer nothing more. Lines are still spoken."""
        self._closed = True
        self._waiting = deque(turn for turn in self._waiting if turn.is_chosen)
        self._leave_unanswered()

    def context_changed(self) -> None:
        """The scene, or something else that a draft was based on, has materially changed."""
        if not (self.current and self.current.thought is self._drafting.thought):
            self._drafting.drop()

    def rethink(self) -> None:
        """No reply that has yet to be spoken or approved will do."""
        if self.current and self.current.committed_at is None:
            self._withdraw(self.current)
        self._drafting.drop()

    def follow(self, rules: Rules, now: float) -> None:
        before, self._rules, turn = self._rules, rules, self.current
        if rules.paused and not before.paused:
            # The protocol's lines are not lost to a pause, but said after it.
            if turn and turn.stage == "playing":
                self.repeat(turn, now)
            self._waiting = deque(each for each in self._waiting if each.kind == "line")
            self._fall_silent(now)
        elif before.paused and not rules.paused:
            self._repair.hold_to_question(now)
        elif rules.mode != before.mode and turn and not turn.is_chosen:
            if rules.mode == "automatic":
                if turn.stage == "approval":
                    turn.stage = "thinking"  # nobody accepted it, so a stricter mode stops it
            elif turn.committed_at is None:
                self._withdraw(turn)
            elif turn.stage == "playing" or rules.mode == "manual":
                self._end(turn)

    # What the model and the voice do

    def halted(self, thought: Thought, halt: Halt) -> None:
        thought.halt = halt

    def sounded(self, now: float) -> None:
        """The first sound of anything but a filler."""
        if turn := self.current:
            turn.sounded = True
            self._commit(turn, now)

    def finished(self, spoken: str, now: float) -> None:
        """The playing turn is over."""
        if (turn := self.current) is None:
            return
        if spoken or turn.stage == "playing":
            self._commit(turn, now)
        if self._repair.robot_finished(turn, spoken, now):
            self._take_last_words_as_answer(now)
        if turn.kind == "line" and self._cut_in:  # so the rest of their sentence may follow
            self._line_at = now + TALKING_ON
        self._robot_finished_at = now
        self._leave(turn)

    # Deciding

    @property
    def _next_in_line(self) -> Turn | None:
        return next(
            (t for t in self._waiting if t.kind == "operator" or not self._rules.paused), None
        )

    def _choose(self, now: float) -> None:
        """Nobody has the floor: pass over what needs no answer, or start the next turn."""
        rules, turn = self._rules, self._next_in_line
        is_quiet = not self._partial and self._is_due(self._quiet_at, now)
        is_wanted = any(each.wants_answer for each in self._words) or (turn and turn.is_repeat)
        if (self._words and not is_wanted) or (
            self._left_to_wizard and (self._closed or rules.paused or rules.mode != "manual")
        ):
            self._pass_over(now)
        elif turn and not turn.is_chosen and rules.mode == "manual":
            self._waiting.remove(turn)
            self._choose(now)
        elif turn and self._goes_first(turn, is_quiet, now):
            if turn.kind == "line" and (self._words or self._left_to_wizard):
                self._pass_over(now)  # they belong to the question before
            else:
                self._waiting.remove(turn)
                self._begin(turn, now)
        elif self._words and is_quiet and not (turn and turn.kind == "line"):
            self._end_visitors_turn(now)
        elif is_quiet and self._is_reprompt_due(now):
            self.offer(self._repair.take_reprompt(now))
            self._choose(now)

    def _is_reprompt_due(self, now: float) -> bool:
        rules, since = self._rules, self._repair.waiting_since
        if not (rules.reprompts and rules.mode == "automatic"):
            self._repair.cancel()
        elif since is not None and not rules.unheard_speech:
            return self._is_due(since + rules.settings.reprompt_after, now)
        return False

    def _goes_first(self, turn: Turn, is_quiet: bool, now: float) -> bool:
        rules = self._rules
        if rules.stranger_speaking:
            return False
        if turn.optional:
            return is_quiet and (turn.is_repeat or not self._words)
        if not is_quiet:
            return self._is_due(max(turn.asked_at, self._robot_finished_at) + LINE_PATIENCE, now)
        if self._words:
            return turn.kind == "line" or rules.mode != "automatic"
        may_cut_in = turn.is_chosen and rules.unheard_speech and not self._left_to_wizard
        return not may_cut_in or self._is_due(turn.asked_at + UNREPORTED_SPEECH, now)

    def _end_visitors_turn(self, now: float) -> None:
        if self._rules.mode != "manual":
            self._begin(Turn("answer", now), now)
        elif self._left_to_wizard:
            self._actions.append(Report(self._left_to_wizard))
            self._left_to_wizard = None
        else:
            self._left_to_wizard = Turn("answer", now, words=list(self._words))
            self._commit(self._left_to_wizard, now)
            self._choose(now)

    def _begin(self, turn: Turn, now: float) -> None:
        self._repair.cancel()
        self.current, turn.asked_at = turn, now
        turn.words = list(self._words)
        turn.follows_on = turn.kind == "line" and now - self._robot_finished_at < _AT_ONCE
        if turn.kind == "line":
            self._line_at, self._cut_in = now, bool(self._partial)
        if turn.kind == "answer":
            turn.thought = self._drafting.answer(turn.heard, self._rules.language)
        elif turn.text is None:
            turn.thought = Thought(cue=turn.cue)
            self._actions.append(Think(turn.thought, draft=False))
        if turn.kind != "answer" and not turn.optional:
            self._commit(turn, now)
        if question := self._left_to_wizard:
            turn.words[:0], self._left_to_wizard = question.words, None
            turn.asked_at = question.asked_at
        self._carry_on(turn, now)

    def _carry_on(self, turn: Turn, now: float) -> None:
        is_free = self._rules.mode == "automatic"
        halt = turn.thought.halt if turn.thought else None
        if turn.stage == "thinking" and (is_free or turn.is_chosen):
            turn.stage = "playing"
            self._actions.append(Speak(turn))
        elif turn.stage == "thinking" and (halt or turn.text is not None):
            turn.stage, turn.proposal = "approval", random.getrandbits(31)
            self._actions.append(Propose(turn.proposal, halt or Halt(turn.text or "")))
        elif turn.stage == "playing" and is_free and halt and halt.calls and turn.text is None:
            spoke_at = turn.words[-1].ended if turn.words and turn.words[-1].began else -math.inf
            if halt.read_only:
                self._use_tools(turn.thought, now)
            elif self._is_due(spoke_at + SECOND_THOUGHTS, now):
                self._use_tools(turn.thought, self._commit(turn, now))

    def _think_ahead(self, now: float) -> None:
        rules, drafting = self._rules, self._drafting
        if self.current:
            return
        words = " ".join([*(words.text for words in self._words), self._partial]).strip()
        if not words or rules.mode == "manual" or rules.paused or self._closed:
            drafting.drop()
        elif drafting.fits(words, rules.language):
            halt = drafting.thought.halt if drafting.thought else None
            if halt and halt.read_only and rules.mode == "automatic":
                self._use_tools(drafting.thought, now)
        elif (
            rules.settings.think_ahead
            and not rules.language.endings.lead_on(self._partial)
            and self._is_due(drafting.next_at, now)
        ):
            drafting.start(words, self._partial, now)

    def _is_due(self, moment: float, now: float) -> bool:
        if moment > now:
            self.deadline = min(moment, self.deadline or math.inf)
        return moment <= now

    # Changing the turn

    def _takes_floor(self, text: str) -> bool:
        turn = self.current
        if not text or self._closed or self._rules.paused:
            return False
        if turn and turn.stage == "approval" and is_hesitation(text):
            return False
        if turn and turn.sounded:
            if self._rules.language.is_backchannel(text):
                return False
            if self._rules.interruptible:
                self._end(turn)
        self._give_way()
        return True

    def _give_way(self) -> None:
        if self.current and self.current.committed_at is None:
            self._withdraw(self.current)
        self._waiting = deque(turn for turn in self._waiting if not turn.optional)

    def _add(self, words: Words, wants_answer: bool) -> None:
        wants_answer &= not (self._closed or self._rules.paused)
        self._words.append(replace(words, wants_answer=wants_answer))
        self._repair.words_heard(as_answer=wants_answer)
        self._noises = 0

    def _take_last_words_as_answer(self, now: float) -> None:
        last = self._words[-1] if self._words and not self._closed else None
        if last and last.ended > now - LAST_WORDS and (last.began or now) >= self._line_at:
            self._words[-1] = replace(last, wants_answer=True)

    def _is_put_off(self, words: Words, now: float) -> bool:
        """Whether, instead of answering a protocol, they think aloud or ask to hear it again."""
        asked, rules = self._repair.asked, self._rules
        if self._words or not (asked and words.position):
            return False
        if rules.mode == "automatic" and rules.language.asks_for_repeat(words.text):
            self.offer(Turn("repair", now, asked, cue="repeat"))
            return True
        return is_hesitation(words.text) and self._repair.allow_hesitation()

    def _proposed(self, proposal: int | None) -> Turn:
        turn = self.current
        if turn is None or turn.stage != "approval" or proposal not in (None, turn.proposal):
            raise CommandError("That reply is not waiting for approval.")
        return turn

    def _decide(self, turn: Turn, text: str | None, now: float) -> None:
        """Accepting tools only lets them run: what is then to be said is proposed in its turn."""
        at, turn.stage = self._commit(turn, now), "thinking"
        halt = turn.thought.halt if turn.thought else None
        if text is not None:
            unchanged = halt is not None and not halt.calls and text == halt.text
            turn.text, turn.decision = text, "accepted" if unchanged else "edited"
        elif halt and halt.calls:
            self._use_tools(turn.thought, at)
        else:
            turn.decision = "accepted"

    def _use_tools(self, thought: Thought | None, at: float) -> None:
        if thought:
            thought.halt = None
            self._actions.append(UseTools(thought, at))

    def _commit(self, turn: Turn, now: float) -> float:
        if turn.committed_at is None:
            turn.committed_at, self._noises = now, 0
            del self._words[: len(turn.words)]
            self._drafting.drop(but=turn.thought)
        return turn.committed_at

    def _withdraw(self, turn: Turn) -> None:
        if turn.optional and turn.stage != "stopping":
            self.offer(Turn(turn.kind, turn.asked_at, turn.text, turn.cue))
        self._end(turn)

    def _fall_silent(self, now: float) -> None:
        self._repair.cancel()
        if turn := self.current:
            if turn.stage == "approval":
                turn.decision = "discarded"
            if turn.stage != "stopping":
                self._commit(turn, now)
            self._end(turn)
        self._leave_unanswered()

    def _leave_unanswered(self) -> None:
        self._words = [replace(words, wants_answer=False) for words in self._words]

    def _end(self, turn: Turn) -> None:
        if turn.stage == "playing":
            turn.stage = "stopping"
            self._actions.append(Hush())
        elif turn.stage != "stopping":
            self._leave(turn)

    def _leave(self, turn: Turn) -> None:
        """A turn that was never committed leaves its words, and its draft, for the next."""
        self.current = None
        if turn.committed_at is not None:
            self._actions.append(Report(turn))
        if turn.thought and turn.thought is not self._drafting.thought:
            self._actions.append(Drop(turn.thought))

    def _pass_over(self, now: float) -> None:
        turn, self._left_to_wizard = self._left_to_wizard, None
        if turn is None:
            turn, self._words = Turn("answer", now, words=self._words), []
            self._drafting.drop()
        self._actions.append(Report(turn))
