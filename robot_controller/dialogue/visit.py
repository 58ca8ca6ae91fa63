"""One conversation. It owns its memory and its tasks, so ending it forgets everything."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from robot_controller.attachments.base import Document
from robot_controller.concurrency import Tasks, now
from robot_controller.dialogue import turn as actions
from robot_controller.dialogue.answering import Answering, Brief, Taken
from robot_controller.dialogue.briefing import brief
from robot_controller.dialogue.clock import VisitClock
from robot_controller.dialogue.initiative import Initiative
from robot_controller.dialogue.playback import Speech
from robot_controller.dialogue.presence import Voice
from robot_controller.dialogue.responder import TextResponder
from robot_controller.dialogue.services import Profile, Services
from robot_controller.dialogue.tool_use import ToolUser
from robot_controller.dialogue.transcripts import Stretch
from robot_controller.dialogue.turn import Rules, Thought, Turn, Words
from robot_controller.dialogue.turn_report import report
from robot_controller.dialogue.turn_taking import TurnTaking
from robot_controller.events import (
    EndReason,
    Hearing,
    Notice,
    Position,
    ReplyProposed,
    TimelineChanged,
    VisitEnded,
    VisitStarted,
)
from robot_controller.memory.entries import Attachment, Entry, Fact, Heard, Said
from robot_controller.memory.memory import Memory
from robot_controller.models.base import Request
from robot_controller.study.enrolment import Enrolment
from robot_controller.study.phases import Enter, Finish, Line, Progress, Step
from robot_controller.text.actions import Action
from robot_controller.text.endings import is_hesitation, is_question
from robot_controller.text.identification import language_of
from robot_controller.text.language import Language
from robot_controller.vision.base import Blind, Keyframe


class Visit:
    """Holds all that is about one visitor, and carries out what its `TurnTaking` decides."""

    def __init__(self, services: Services, profile: Profile, enrolment: Enrolment) -> None:
        self.id = secrets.token_hex(6)
        self.enrolment, self.profile = enrolment, profile
        self.settings = settings = profile.settings
        """Those of its condition, and of its present phase."""
        self.ending: EndReason | None = None
        """Once set, nothing more is answered, and the visit ends when the robot has finished."""
        self._services, self._tasks = services, Tasks()
        self._started, self._clock = now(), VisitClock(now())
        self._paused = False
        self._turn_count = 0
        self._initiative = Initiative(settings.visits)
        self._hearing = ""
        self._phase_files: list[Entry] = []
        self._pages_told: dict[str, tuple[int, ...]] = {}
        self.progress = Progress(settings, enrolment)
        self.turns = TurnTaking(self._rules())

        services.bus.publish(
            VisitStarted(
                self.id,
                enrolment.participant,
                enrolment.condition,
                settings.without_secrets(),
                enrolment.session,
                enrolment.order,
                enrolment.factors,
                enrolment.variables,
            )
        )
        persona = profile.persona.filled(self.progress.fill)
        self._memory = memory = Memory(
            settings,
            persona,
            profile.summary_model,
            model=profile.model,
            knowledge=services.knowledge,
            visit=self.id,
            on_change=self._timeline_changed,
        )
        self._tools = ToolUser(
            profile.tools_for(settings), memory.timeline, self._tasks, services.bus, self.id
        )
        writer = TextResponder(
            profile.model,
            persona,
            memory,
            services.sight,
            visit=self.id,
            tools=self._tools,
            names=settings.visits.names,
        )
        self._responder = profile.responder_for(writer, memory.timeline, services, self._tasks)
        first_look = self._tasks.start(self._look_afresh())
        self._answering = Answering(
            services, profile, self._responder, self.turns, self._tasks, self._brief, first_look
        )
        self._tasks.start(memory.summariser.run())
        self._tasks.start(memory.search.run())
        memory.know(self._documents(settings.attachments.files), self._started)
        for text in services.lifecycle.instructions.take_notes(now()):
            self.note(text)
        self._condition_mode = settings.mode_set_by(enrolment.condition)
        services.lifecycle.override_mode(self._condition_mode)
        self.follow(self.progress.begin())

    @property
    def language(self) -> Language:
        return self._services.lifecycle.language_for(self.profile.language)

    @property
    def elapsed(self) -> float:
        return self._clock.elapsed(now())

    @property
    def position(self) -> Position | None:
        return self.progress.position(self.elapsed)

    def advance(self) -> None:
        """Carry out all that is due. Nothing that it calls comes back to it."""
        lifecycle = self._services.lifecycle
        self._clock.let_run(self._services.playback.connected and not lifecycle.paused, now())
        if lifecycle.paused != self._paused:
            self._pause(lifecycle.paused)
        is_over = lifecycle.paused or self.ending
        self._responder.listen(lifecycle.microphone_is_open(now()) and not is_over)
        self._answering.follow_visitor()
        self._carry_out_all()
        if self._clock.runs and not (self.turns.busy or self.ending):
            self._take_initiative()
            self._carry_out_all()
        if not self.turns.busy and self._memory.timeline.turn_started is not None:
            self._memory.cancel_turn()
            self._tools.turn_over()

    def close(self, reason: EndReason, line: str | None) -> None:
        """End it after this line."""
        if not self.ending:
            self.ending = reason
            self.turns.close()
            if line:
                self.turns.queue(Turn("line", now(), line))

    async def end(self, reason: EndReason) -> None:
        """End it now. If this is cancelled, call it again."""
        self.ending = reason
        self.turns.close()
        self.turns.stop(now())
        self._show_hearing("")
        self._forget_models()
        self.advance()
        await self._tasks.stop()
        self.advance()
        self._services.robot.forget()
        seconds = now() - self._started
        self._services.bus.publish(VisitEnded(self.id, reason, self._turn_count, seconds))

    # What the visitor does

    def hear(self, stretch: Stretch, voice: Voice) -> None:
        """Words are recorded as they come, whether or not they will be answered."""
        text, for_robot = stretch.text, voice.meant_for == "robot"
        if text:
            self._open_turn(text, stretch.began)
            self.turns.someone_speaks(now())
        if not stretch.final:
            self.turns.partial(text if for_robot else "")
        elif not text:
            self.turns.final(None, now())
            if stretch.missed and voice.meant_for in ("robot", "unclear"):
                self.turns.not_understood(now())
        else:
            entry = self._remember(text, voice.label)
            words = Words(
                text,
                stretch.began,
                stretch.ended,
                entry,
                voice.label,
                for_robot,
                self._clock.position_at(stretch.began, self.position),
            )
            (self.turns.late_words if stretch.late else self.turns.final)(words, now())
        self._responder.hear(stretch)
        self._show_hearing("" if stretch.final else text)

    def _show_hearing(self, text: str) -> None:
        if text != self._hearing:
            self._hearing = text
            self._services.bus.publish(Hearing(self.id, text))

    def type(self, text: str) -> None:
        self._open_turn(text, now())
        self.turns.typed(
            Words(text, None, now(), self._remember(text, None), position=self.position)
        )

    def see(self, view: Keyframe | Blind, *, since: float | None = None) -> None:
        """Frames from before the visit, or before `since`, are not its own."""
        is_own = isinstance(view, Blind) or view.at >= (self._started if since is None else since)
        if self._memory.uses_vision and is_own and not (self.ending or self._paused):
            self._memory.see(view)
            if isinstance(view, Blind) or view.reason == "change":
                self.turns.context_changed()
            is_new = isinstance(view, Keyframe) and view.reason == "change"
            self._initiative.view_changed(now(), is_news=is_new and not self.turns.busy)

    # What the operator and the protocol do

    def note(self, text: str) -> None:
        self._memory.timeline.add(Fact(text, at=now()))
        self.turns.context_changed()

    def attach(self, document: Document) -> None:
        self._memory.topics.attach(document, now())
        self.turns.context_changed()

    def follow(self, steps: Sequence[Step]) -> None:
        if steps:
            self.turns.move_on()
            self._clock.moved_to(self.position, now())
        for step in steps:
            match step:
                case Line(text):
                    self.turns.queue(Turn("line", now(), text, position=self.position))
                case Enter():
                    self._enter(step)
                case Finish():
                    self.close("limit", self.progress.closing)
        self.turns.context_changed()

    def _enter(self, phase: Enter) -> None:
        self._services.lifecycle.override_mode(phase.mode or self._condition_mode)
        self.settings = phase.settings
        self._tools.switch_to(self.profile.tools_for(phase.settings))
        for entry in self._phase_files:
            self._memory.timeline.replace([entry], None)
        self._phase_files = [Attachment(d, at=now()) for d in self._documents(phase.attachments)]
        for entry in self._phase_files:
            self._memory.timeline.add(entry)

    def _take_initiative(self) -> None:
        """Nobody is speaking or waiting: see to the clock, newcomers and new sights."""
        presence, visits = self._services.presence, self.settings.visits
        if self._may_be_speaking and not self._initiative.may_greet:
            return
        if steps := self.progress.tick(self.elapsed):
            self.follow(steps)
        elif self._is_at_desk and self.elapsed >= visits.longest:
            is_free = self._services.lifecycle.mode == "automatic"
            self.close("limit", self.language.farewell if is_free else None)
        elif turn := self._initiative.take(
            now(), anyone_near=bool(presence.near), joiners=presence.joiners * self._is_at_desk
        ):
            self.turns.offer(turn)

    # Carrying out what turn-taking decides

    def _carry_out_all(self) -> None:
        while True:
            self.turns.follow(self._rules(), now())
            if (action := self.turns.next_action(now())) is None:
                return
            self._carry_out(action)

    def _carry_out(self, action: actions.Action) -> None:
        match action:
            case actions.Think(thought, draft):
                self._answering.think(thought, draft=draft)
            case actions.Drop(thought):
                self._answering.drop(thought)
            case actions.UseTools(thought, at):
                self._answering.use_tools(thought, at)
            case actions.Propose(proposal, halt):
                endings = self._endings(self.turns.current, halt.wishes)
                event = ReplyProposed(self.id, proposal, halt.text, halt.calls, endings)
                self._services.bus.publish(event)
            case actions.Speak(turn):
                is_patient = turn.kind == "line" and not self.ending
                speech = Speech(self.language, self.id, turn.is_chosen, is_patient=is_patient)
                self._answering.speak(turn, speech, self.settings)
            case actions.Hush():
                self._answering.hush()
            case actions.Report(turn):
                self._finish_turn(turn, self._answering.take(turn, self.language))

    def _finish_turn(self, turn: Turn, taken: Taken) -> None:
        reply, speech, at = taken.reply, taken.speech, turn.committed_at or now()
        self._tools.turn_over()
        if speech.is_patient and speech.cut_off and not self._services.playback.connected:
            self.turns.repeat(turn, now())
        if speech.spoken:
            for entry in reply.looked_up if reply else ():
                self._memory.timeline.add(replace(entry, at=at))
            self._memory.timeline.add(Said(" ".join(speech.spoken), at=at))
        if not self.turns.has_words:
            self._memory.end_turn()
        if not (speech.spoken or turn.words or turn.decision or speech.completed):
            return
        self._initiative.someone_spoke()
        self._turn_count += 1
        event = report(turn, taken, self.id, self._turn_count, self.position)
        self._services.bus.publish(event)
        if reply and speech.spoken:
            self._services.lifecycle.instructions.spend(reply.briefing.steering)
            self._tell_of_abridgement(event.pages)
        if turn.kind == "repair" and speech.spoken:
            self.progress.asked_again()
        wishes = reply.wishes if reply and speech.completed else set()
        is_answered = event.outcome in ("spoken", "interrupted") or "next" in wishes
        is_answered |= event.fault == "refused"  # saying it again would not help
        is_answered &= not (turn.kind == "operator" and is_hesitation(turn.heard))
        endings = self._endings(turn, wishes)
        if "goodbye" in endings:
            self.close("goodbye", None)
        elif is_answered and turn.words and turn.kind in ("answer", "operator") and not self.ending:
            spoke_at = self.elapsed - (now() - turn.words[-1].ended)
            guided_at = spoke_at if taken.briefed_at is None else taken.briefed_at
            met = "next" in endings
            self.follow(self.progress.answered(self.elapsed, goal_met=met, guided_at=guided_at))

    def _endings(self, turn: Turn | None, wishes: Collection[str]) -> tuple[str, ...]:
        """Which of the model's wishes hold. An edit undoes a goodbye, and a question the goal."""
        edit = turn.text if turn and turn.decision == "edited" else None
        if "goodbye" in wishes and self._is_at_desk and edit is None:
            return ("goodbye",)
        is_met = "next" in wishes and self.progress.has_goal and not is_question(edit or "")
        return ("next",) if is_met and turn and turn.words else ()

    def _tell_of_abridgement(self, pages: Mapping[str, tuple[int, ...]]) -> None:
        for name, shown in pages.items():
            if self._pages_told.get(name) != shown:
                self._pages_told[name] = shown
                part = f"pages {', '.join(map(str, shown))}" if shown else "none of it"
                text = (
                    f"An attachment does not fit in the prompt whole. The model was shown {part}."
                )
                self._services.bus.publish(Notice(text, name, self.id))

    # The memory

    def _open_turn(self, text: str, began: float) -> None:
        self._initiative.someone_spoke()
        self._memory.open_turn(began)
        if self._memory.topics.mention(text, self.language.file_words, now()):
            self.turns.context_changed()

    def _remember(self, text: str, speaker: str | None) -> int:
        self._memory.timeline.add(entry := Heard(text, speaker, at=now()))
        languages = {self.profile.language.tag: self.profile.language}
        languages |= self.profile.other_languages
        tag = language_of(text, list(languages)) if len(languages) > 1 else None
        if tag and tag != self.language.tag and not self.ending:
            self._services.lifecycle.set_language(languages[tag])
            self.turns.context_changed()
        return entry.id

    def _pause(self, paused: bool) -> None:
        self._paused = paused
        if paused:
            self._forget_models()
            self._memory.see(Blind())
        elif not self.ending:
            self._memory.resume()

    def _forget_models(self) -> None:
        self._answering.stop_thinking()
        self._memory.pause()
        self.profile.model.forget()
        self.profile.summary_model.forget()

    async def _look_afresh(self) -> None:
        if self._memory.uses_vision and (keyframe := await self._services.sight.look(afresh=True)):
            self._memory.see(keyframe)

    def _timeline_changed(self, entry: Entry | None, replaced: tuple[int, ...]) -> None:
        lifecycle = self._services.lifecycle
        self._services.bus.publish(TimelineChanged(self.id, entry, replaced))
        may_ask = not (self.ending or lifecycle.paused or lifecycle.mode == "manual")
        if may_ask and self.settings.model.sees_ahead and not isinstance(entry, Heard):
            prompt = self._memory.prompts.build(self._brief(Thought()).briefing)
            self.profile.model.warm(Request(prompt.messages, visit=self.id))

    def _documents(self, sources: Iterable[str]) -> list[Document]:
        return [document for each in sources if (document := self._services.documents.get(each))]

    @property
    def _is_at_desk(self) -> bool:
        """Whether the visitor came by themselves, and is there in person."""
        return self.enrolment.participant is None and self._services.playback.abilities.voiced

    @property
    def _may_be_speaking(self) -> bool:
        reports_voice = self._services.playback.abilities.reports_voice
        return not (reports_voice or self._services.transcripts.is_between_listens(now()))

    def _rules(self) -> Rules:
        services, abilities = self._services, self._services.playback.abilities
        return Rules(
            self.settings.turns,
            self.language,
            services.lifecycle.mode,
            services.lifecycle.paused,
            interruptible=self.settings.turns.interruptions and abilities.interruptible,
            reprompts=self.settings.study.reprompt and abilities.voiced and not self.ending,
            unheard_speech=self._may_be_speaking,
            stranger_speaking=services.transcripts.stranger_speaking(now()),
        )

    def _brief(self, thought: Thought) -> Brief:
        wishes: list[Action] = ["recall", "closer"] if self._memory.uses_vision else []
        wishes += ["quiet", "goodbye"] if self._is_at_desk else []
        guidance = self.progress.guidance(self.elapsed, answering=not thought.cue)
        background, language = self.enrolment.background, self.language
        briefing = brief(self._services, self.settings, language, wishes, background, guidance)
        return Brief(briefing, language, self.elapsed)
