"""One conversation. It owns its memory and its tasks, so ending it forgets everything."""

import asyncio
import secrets
from collections.abc import Callable, Iterable

from robot_controller.attachments.base import Document
from robot_controller.concurrency import now
from robot_controller.dialogue import turns
from robot_controller.dialogue.floor import Floor
from robot_controller.dialogue.reply import Reply
from robot_controller.dialogue.robot_turn import Kind, Question, RobotTurn
from robot_controller.dialogue.stage import Profile, Stage
from robot_controller.dialogue.tasks import Tasks
from robot_controller.dialogue.thinker import Thinker
from robot_controller.errors import CommandError
from robot_controller.events import EndReason, Hearing, TimelineChanged, VisitEnded, VisitStarted
from robot_controller.memory.entries import Entry, Fact, Heard, Said
from robot_controller.memory.memory import Memory
from robot_controller.robots.base import Transcript
from robot_controller.text.language import Language
from robot_controller.text.words import words_of
from robot_controller.vision.base import Blind, Keyframe

_WORD_SECONDS = 0.4


class Visit:
    def __init__(
        self,
        stage: Stage,
        profile: Profile,
        language: Language,
        participant: str | None,
        on_change: Callable[[], None],
    ) -> None:
        self.id = secrets.token_hex(6)
        self.profile = profile
        self.participant = participant
        self.started = now()
        self.answers = 0
        self.ending: EndReason | None = None
        """Once set, nothing more is heard, and the visit ends when the robot has finished."""
        self._stage = stage
        self._on_change = on_change
        self._turn_count = 0
        self._has_begun = False
        self._draft: Reply | None = None
        self._withdrawn: set[RobotTurn] = set()
        self._unanswered: Question | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._tasks = Tasks()
        self.floor = Floor(self._tasks, self._turn_finished)
        self.turns = turns.TurnTaking(profile.settings.turns, language)

        settings = profile.settings
        stage.bus.publish(
            VisitStarted(self.id, participant, profile.condition, settings.without_secrets())
        )
        self._memory = Memory(
            settings,
            profile.persona,
            profile.summary_model,
            visit=self.id,
            on_change=self._timeline_changed,
        )
        self._thinker = Thinker(
            stage, profile, self._memory, self._tasks, self.id, lambda: self.turns.language
        )
        self._memory.know(
            [stage.documents[place] for place in sorted(stage.documents)], self.started
        )
        self._tasks.start(self._memory.summariser.run())

    async def end(self, reason: EndReason) -> None:
        self.ending = reason
        if self._timer:
            self._timer.cancel()
        await self._tasks.stop()
        self._pass_over_unanswered()
        self.profile.model.forget()
        self._stage.bus.publish(VisitEnded(self.id, reason, self._turn_count, now() - self.started))

    @property
    def busy(self) -> bool:
        return bool(self.floor) or self.turns.mid_turn

    @property
    def is_new(self) -> bool:
        return not (self._has_begun or self.busy or self._unanswered)

    # What the visitor does

    def catch_up(self, keyframes: Iterable[Keyframe], first_words: Transcript) -> None:
        """Take what was shown during the words that started the visit."""
        for keyframe in keyframes:
            if keyframe.at >= _began(first_words):
                self._memory.see(keyframe)

    def voice(self) -> None:
        self._act(self.turns.voice(now()))

    def hear(self, transcript: Transcript) -> None:
        if transcript.final:
            actions = self.turns.final(transcript.text, now(), transcript.silence)
        else:
            actions = self.turns.partial(transcript.text, now())
        if self.turns.mid_turn:
            self._open_turn(transcript.text, _began(transcript))
        self._act(actions)
        shown = "" if transcript.final or self.turns.phase != "listening" else transcript.text
        self._stage.bus.publish(Hearing(self.id, shown))

    def type(self, text: str) -> None:
        self._open_turn(text, now())
        self._act(self.turns.typed(text, now()))

    def see(self, view: Keyframe | Blind) -> None:
        if self._memory.uses_vision and (isinstance(view, Blind) or view.at >= self.started):
            self._memory.see(view)
            if isinstance(view, Blind) or view.reason == "change":
                self.context_changed()

    # What the operator does

    def greet(self) -> None:
        if self._stage.mode != "manual":
            cue = self.profile.persona.wording["greet"]
            self._take_turn("greeting", reply=self._thinker.start(self.floor.earlier(), cue=cue))

    def say(self, text: str, kind: Kind = "operator") -> None:
        """It answers in the model's place, if the visitor is waiting for the operator."""
        self.floor.check_room()
        if turn := self._proposed():
            turn.approve(text)
            return
        question, self._unanswered = self._unanswered or Question(), None
        self._take_turn(kind, question, text=text)

    def approve(self, text: str | None, proposal: int | None) -> None:
        turn = self._proposed()
        if turn is None or proposal not in (None, turn.proposal):
            raise CommandError("That reply is not waiting for approval.")
        turn.approve(text)

    def regenerate(self) -> None:
        if (turn := self._proposed()) is None:
            raise CommandError("No reply is waiting for approval.")
        self._withdraw([turn])
        self._discard()
        if turn.kind == "greeting":
            self.greet()
        else:
            self._answer(turn.question)

    def mode_changed(self) -> None:
        if self._stage.mode == "automatic" and (turn := self._proposed()):
            turn.approve(None)

    def note(self, text: str) -> None:
        self._memory.timeline.add(Fact(text, at=now()))
        self.context_changed()

    def attach(self, document: Document) -> None:
        self._memory.topics.attach(document, now())
        self.context_changed()

    def context_changed(self) -> None:
        self._act(self.turns.context_changed())

    def go_deaf_and_blind(self) -> None:
        """At once, so that nothing half heard or just seen is sent after a pause."""
        self._act(self.turns.abandon())
        self._memory.see(Blind())

    def stop(self) -> None:
        self.floor.stop(*self.floor.turns)

    # Carrying out what turn-taking decides

    def _act(self, actions: Iterable[turns.Action]) -> None:
        if self.ending:
            return
        for action in actions:
            match action:
                case turns.Draft(pending):
                    self._discard()
                    if self._stage.mode != "manual":
                        self._draft = self._thinker.start(self.floor.earlier(), pending)
                case turns.Discard():
                    self._discard()
                case turns.Remember(text):
                    self._memory.timeline.add(Heard(text, at=now()))
                case turns.Answer(text, speech_ended):
                    self._answer(Question(text, speech_ended))
                case turns.Withdraw():
                    self._withdraw(turn for turn in self.floor.turns if turn.kind == "answer")
                case turns.Interrupt():
                    self.stop()
        if self._timer:
            self._timer.cancel()
        if (deadline := self.turns.deadline) is not None:
            self._timer = asyncio.get_running_loop().call_at(
                deadline, lambda: self._act(self.turns.tick(max(deadline, now())))
            )
        self._on_change()

    def _open_turn(self, words: str, began: float) -> None:
        """A visitor who speaks first gets an answer in place of the greeting."""
        self._withdraw(t for t in self.floor.turns if t.kind == "greeting" and not t.sounded_at)
        self._memory.open_turn(began)
        if self._memory.topics.mention(words, self.turns.language.file_words, now()):
            self.context_changed()

    def _answer(self, question: Question) -> None:
        self._pass_over_unanswered()
        if self._stage.mode == "manual":
            self._unanswered = question
            self._memory.end_turn()
            self._act(self.turns.robot_finished())
            return
        if self._draft and self._draft.done and self._draft.first_sentence_at is None:
            self._discard()
        self._draft = self._draft or self._thinker.start(self.floor.earlier())
        self._take_turn("answer", question, reply=self._draft)

    def _take_turn(
        self,
        kind: Kind,
        question: Question | None = None,
        *,
        reply: Reply | None = None,
        text: str | None = None,
    ) -> None:
        self._has_begun = True
        self.floor.add(self._new_turn(kind, question or Question(), reply, text))
        self._on_change()

    def _new_turn(
        self, kind: Kind, question: Question, reply: Reply | None = None, text: str | None = None
    ) -> RobotTurn:
        settings, language = self.profile.settings, self.turns.language
        return RobotTurn(
            self._stage,
            settings,
            language,
            self.id,
            kind,
            self._turn_changed,
            question,
            reply,
            text,
        )

    def _withdraw(self, withdrawn: Iterable[RobotTurn]) -> None:
        for turn in list(withdrawn):
            self._withdrawn.add(turn)
            self.floor.stop(turn)

    def _discard(self) -> None:
        draft, self._draft = self._draft, None
        if not any(turn.reply is draft for turn in self.floor.turns):
            self._thinker.drop(draft)

    def _proposed(self) -> RobotTurn | None:
        return next((turn for turn in self.floor.turns if turn.state == "approval"), None)

    def _turn_changed(self, turn: RobotTurn) -> None:
        self._act(self.turns.robot_started() if turn.sounded_at is not None else ())

    def _turn_finished(self, turn: RobotTurn) -> None:
        withdrawn = turn in self._withdrawn
        self._withdrawn.discard(turn)
        if turn.reply is not self._draft or not withdrawn:
            self._thinker.drop(turn.reply, spoken=bool(turn.spoken))
        if turn.spoken:
            at = turn.sounded_at if turn.sounded_at is not None else now()
            self._memory.timeline.add(Said(" ".join(turn.spoken), at=at))
        if turn.spoken or (not withdrawn and (turn.completed or turn.question.text)):
            self._report(turn)
        actions: list[turns.Action] = []
        if not withdrawn and not any(waiting.kind == "answer" for waiting in self.floor.turns):
            actions = self.turns.robot_finished()
        if not self.turns.mid_turn and not withdrawn:
            self._memory.end_turn()
        self._act(actions)
        self._on_change()

    def _pass_over_unanswered(self) -> None:
        question, self._unanswered = self._unanswered, None
        if question:
            self._report(self._new_turn("answer", question))

    def _report(self, turn: RobotTurn) -> None:
        self._turn_count += 1
        self.answers += bool(turn.question.text)
        requests = self._thinker.take_request_count()
        self._stage.bus.publish(turn.report(self.id, self._turn_count, requests))

    def _timeline_changed(self, entry: Entry | None, replaced: tuple[int, ...]) -> None:
        self._stage.bus.publish(TimelineChanged(self.id, entry, replaced))
        if not isinstance(entry, Heard) and not self.ending:
            self._thinker.warm()


def _began(transcript: Transcript) -> float:
    """An early estimate."""
    return now() - transcript.silence - _WORD_SECONDS * len(words_of(transcript.text))
