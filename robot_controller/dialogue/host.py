"""Hosts one visit after another, and keeps the robot's state in step with them."""

import asyncio
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

from robot_controller.concurrency import now, wait_at_most
from robot_controller.dialogue.ears import Ears
from robot_controller.dialogue.expression import Expression
from robot_controller.dialogue.floor import Floor
from robot_controller.dialogue.presence import Presence
from robot_controller.dialogue.stage import Profile, Stage
from robot_controller.dialogue.tasks import Tasks
from robot_controller.dialogue.visit import Visit
from robot_controller.events import EndReason, State, StatusChanged
from robot_controller.robots import base as robot
from robot_controller.text.language import Language
from robot_controller.text.words import words_of
from robot_controller.vision.base import Keyframe

_TICK = 0.5
_NOTE_LIFETIME = 120.0


class Host:
    def __init__(self, stage: Stage, profiles: Mapping[str | None, Profile]) -> None:
        self.stage = stage
        self.profiles = profiles
        self.settings = profiles[None].settings
        self.language = profiles[None].language
        """Between visits, and at the start of each whose condition names none."""
        self.visit: Visit | None = None
        self.changing_visits = asyncio.Lock()
        self.awaited: tuple[str | None, str | None] | None = None
        """The participant and condition for which consent is awaited."""
        self.by_appointment = self.settings.study.require_consent
        """Only the operator starts visits: so it is between participants."""
        self.paused = False
        self.ears = Ears(stage.speaker.echo)
        self.early_notes: deque[tuple[float, str]] = deque(maxlen=10)
        self.presence = Presence(self.settings.visits)
        self._tasks = Tasks()
        self.floor = Floor(self._tasks, lambda turn: self.refresh())
        """For what the operator has the robot say between visits."""
        self.running = asyncio.Event()
        self._refreshed = asyncio.Event()
        self.ticked_at = -math.inf
        self._expression = Expression(stage.robot)
        self._changed = asyncio.Event()
        self._seen_between_visits: deque[Keyframe] = deque(maxlen=2)
        self._setup: robot.Setup | None = None
        self._listening: bool | None = None

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._follow_robot())
                group.create_task(self._follow_sight())
                group.create_task(self._keep_time())
        finally:
            self.running.clear()
            await self._tasks.stop()
            await self.end_visit("shutdown")

    def open(self) -> None:
        """Start to listen and to take visitors."""
        self.running.set()
        self.refresh()

    async def settled(self, *, or_approval: bool) -> None:
        while self._has_more_to_say() and not (or_approval and self._state() == "approval"):
            self._refreshed.clear()
            await self._refreshed.wait()

    def _has_more_to_say(self) -> bool:
        if visit := self.visit:
            return bool(visit.busy or visit.ending or self._reached_limit(visit))
        return bool(self.floor)

    # Visits

    @property
    def takes_visitors(self) -> bool:
        return self.running.is_set() and not (self.paused or self.by_appointment or self.awaited)

    def start_visit(self, participant: str | None = None, condition: str | None = None) -> Visit:
        profile = self.profiles[condition]
        language = profile.language
        if language.tag == self.settings.voice.language != self.language.tag:
            language = self.language
        self.floor.stop(*self.floor.turns)
        self.visit = visit = Visit(self.stage, profile, language, participant, self.refresh)
        self.presence.visit_started(now())
        while self.early_notes:
            at, text = self.early_notes.popleft()
            if now() - at < _NOTE_LIFETIME:
                visit.note(text)
        self.refresh()
        return visit

    def welcome(self, visit: Visit) -> None:
        opening = self.settings.study.opening
        if visit.participant is not None and opening:
            visit.say(opening, "line")
        elif self.settings.visits.greet and self.presence.near and visit.is_new and not self.paused:
            visit.greet()

    def close_visit(self, visit: Visit, reason: EndReason) -> None:
        """End it after the study's closing line."""
        if visit.ending:
            return
        visit.ending = reason
        visit.stop()
        if visit.participant is not None and self.settings.study.closing:
            visit.say(self.settings.study.closing, "line")
        self.refresh()

    async def end_visit(self, reason: EndReason) -> None:
        if (visit := self.visit) is None:
            return
        await visit.end(reason)
        self.visit = None
        self._seen_between_visits.clear()
        if reason not in ("left", "silence"):
            self.ears.cut_off()
        if visit.participant is not None or not self.stage.keep_steering:
            self.stage.steering = None
        self.refresh()

    async def _keep_time(self) -> None:
        while True:
            self.ticked_at = now()
            self._changed.clear()
            async with self.changing_visits:
                await self._review_visit()
            self.refresh(wake=False)
            await wait_at_most(self._changed, _TICK)

    async def _review_visit(self) -> None:
        if visit := self.visit:
            if not self.stage.speaker.connected.is_set():
                self.presence.out_of_touch(now())
            if self._reached_limit(visit) and not visit.floor:
                self.close_visit(visit, "limit")
            reason = visit.ending if not visit.floor else None
            if visit.participant is None and not visit.ending:
                # Someone at a keyboard is neither seen to leave nor gone when silent.
                typing = not self.stage.abilities.voiced
                talking = self._state() in ("thinking", "speaking")
                reason = self.presence.over(now(), busy=typing or talking)
            if reason:
                await self.end_visit(reason)
            elif not (visit.participant and self.settings.study.opening) and not visit.ending:
                self.welcome(visit)
        if self.visit:
            return
        if not self.stage.speaker.connected.is_set():
            self.presence.people((), now())  # the last report may be hours old by its return
        elif self.takes_visitors and self.presence.arrived(now()):
            self.welcome(self.start_visit())

    def _reached_limit(self, visit: Visit) -> bool:
        study = self.settings.study
        if visit.participant is None:
            return False
        overtime = now() - visit.started - (study.max_seconds or math.inf)
        return visit.answers >= (study.max_turns or math.inf) or (overtime >= 0 and not visit.busy)

    # The robot and the camera

    async def _follow_robot(self) -> None:
        stage = self.stage
        async for event in stage.robot.events():
            match event:
                case robot.Connected(abilities):
                    stage.abilities = abilities
                    stage.speaker.connected.set()
                case robot.Disconnected():
                    stage.speaker.connected.clear()
                    self.ears.voice_lost()
                case robot.SoundStarted():
                    stage.speaker.sound_started()
                case robot.PeopleSeen(people):
                    self.presence.people(people, now())
                    self._expression.people(people)
                case robot.VoiceHeard():
                    self.ears.voice_began()
                    if self.visit and self._hears():
                        self.visit.voice()
                case robot.Transcript():
                    self._hear(event)
            self.refresh()

    def _hear(self, transcript: robot.Transcript) -> None:
        transcript = self.ears.sift(transcript, wanted=self._hears())
        if words_of(transcript.text):
            if self.visit is None:
                self.start_visit().catch_up(self._seen_between_visits, transcript)
            self.presence.heard(now())
        if self.visit:
            self.visit.hear(transcript)

    def _hears(self) -> bool:
        if self.paused or not self.ears.open:
            return False
        return not self.visit.ending if self.visit else self.takes_visitors

    async def _follow_sight(self) -> None:
        async for view in self.stage.sight.changes():
            if self.visit and not self.visit.ending:
                self.visit.see(view)
            elif self.takes_visitors and isinstance(view, Keyframe) and view.reason == "change":
                self._seen_between_visits.append(view)

    # State

    def _state(self) -> State:
        if self.paused:
            return "paused"
        if turns := (self.visit.floor if self.visit else self.floor).turns:
            return turns[0].state
        return "consent" if self.awaited else "listening" if self.visit else "idle"

    def refresh(self, *, wake: bool = True) -> None:
        """Bring the robot and the status in line. It is cheap, and does nothing twice."""
        stage, visit, state = self.stage, self.visit, self._state()
        settings = visit.profile.settings if visit else self.settings
        language: Language = visit.turns.language if visit else self.language
        turns = settings.turns
        setup = robot.Setup(
            language.tag,
            language.voice,
            settings.voice.face,
            turns.end_silence,
            turns.interruptions,
        )
        if setup != self._setup:
            self._setup = setup
            stage.robot.set_up(setup)
        self._expression.show(state, settings.expression)

        audible = bool(self.floor)
        if visit:
            visit.turns.interruptible = turns.interruptions and stage.abilities.interruptible
            audible = visit.turns.phase == "speaking" and not visit.turns.interruptible
        listening = self._hears() and not audible
        if listening != self._listening:
            self._listening = listening
            stage.robot.listen(listening)

        status = StatusChanged(
            state,
            stage.mode,
            self.ears.microphone,
            language.tag,
            visit.id if visit else None,
            *(
                (visit.participant, visit.profile.condition)
                if visit
                else self.awaited or (None, None)
            ),
            stage.steering,
            tuple(sorted(stage.abilities.gestures)),
            self.by_appointment,
        )
        if (
            stage.bus.status is None
            or replace(status, time=stage.bus.status.time) != stage.bus.status
        ):
            stage.bus.publish(status)

        self._refreshed.set()
        if wake:
            self._changed.set()
