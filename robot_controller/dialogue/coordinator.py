"""Routes the robot's and the camera's events in, and the status out."""

import asyncio
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

from robot_controller.attachments.base import Document
from robot_controller.attachments.knowledge import Knowledge
from robot_controller.concurrency import Tasks, now, wait_at_most
from robot_controller.desk.hours import Hours, local_time
from robot_controller.dialogue.expression import Expression
from robot_controller.dialogue.lifecycle import Lifecycle
from robot_controller.dialogue.playback import Playback
from robot_controller.dialogue.presence import Presence, Voice
from robot_controller.dialogue.services import Profile, Services
from robot_controller.dialogue.transcripts import Stretch, Transcripts
from robot_controller.dialogue.visit import Visit
from robot_controller.events import EndReason, EventBus, PeopleChanged, State, StatusChanged
from robot_controller.robots import base as robots
from robot_controller.study.enrolment import Enrolment
from robot_controller.text.language import holds_phrase
from robot_controller.text.words import words_of
from robot_controller.vision.base import Keyframe, Sight

_TICK = 0.5
_JUST_ASKED = 4.0
"""Seconds after the robot's question within which a voice is taken to answer it."""


class Coordinator:
    """Starts and ends one visit after another, and keeps the robot in step with them."""

    def __init__(
        self,
        robot: robots.Robot,
        sight: Sight,
        bus: EventBus,
        profiles: Mapping[str | None, Profile],
        lifecycle: Lifecycle,
        documents: Mapping[str, Document],
        knowledge: Knowledge,
    ) -> None:
        self.profiles, self.settings = profiles, profiles[None].settings
        self.lifecycle = lifecycle
        self.playback = playback = Playback(robot, bus, self._is_free, self.refresh)
        self.presence = Presence(self.settings.visits, sight.outfit)
        self.expression = Expression(robot)
        self._transcripts = Transcripts(playback.echo)
        self.services = Services(
            robot, sight, bus, playback, lifecycle, self.presence, self._transcripts,
            Hours(self.settings.hours), documents, knowledge, self.refresh,
        )  # fmt: skip
        self.visit: Visit | None = None
        self.changing_visits = asyncio.Lock()
        self.announcements = Tasks()
        """What the operator has the robot say between visits."""
        self.running = asyncio.Event()
        self.ticked_at = -math.inf
        self._changed, self._refreshed = asyncio.Event(), asyncio.Event()
        self._names = {words_of(name) for name in self.settings.visits.names}
        self._seen_between_visits: deque[Keyframe] = deque(maxlen=2)
        self._near: set[object] = set()
        self._stretch_is_wanted = False
        self._setup: robots.Setup | None = None
        self._listening: bool | None = None

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._follow_robot())
                group.create_task(self._follow_sight())
                group.create_task(self._keep_time())
                group.create_task(self.playback.run())
        finally:
            self.running.clear()
            await self.announcements.stop()
            await self.end_visit("shutdown")

    def open(self) -> None:
        """Start to listen and to take visitors."""
        self.running.set()
        self.refresh()

    async def settled(self, *, or_approval: bool) -> None:
        while self.announcements or (self.visit and (self.visit.turns.busy or self.visit.ending)):
            if or_approval and self._state() == "approval":
                return
            self._refreshed.clear()
            await self._refreshed.wait()

    # Visits

    def start_visit(self, enrolment: Enrolment | None = None, voice: Voice | None = None) -> Visit:
        enrolment = enrolment or Enrolment()
        self.announcements.cancel_all()
        self.lifecycle.visit_started()
        self.presence.visit_started(now(), voice.track if voice else None)
        self.visit = Visit(self.services, self.profiles[enrolment.condition], enrolment)
        return self.visit

    async def end_visit(self, reason: EndReason) -> None:
        """Hold `changing_visits`."""
        if (visit := self.visit) is None:
            return
        began = self._transcripts.began
        if reason not in ("left", "silence"):
            reports_voice = self.playback.abilities.reports_voice
            # After the robot's own farewell, a voice that is reported began after it.
            if self._listening and not (reports_voice and visit.ending):
                self._transcripts.expect_unreported(now(), reports_voice=reports_voice)
            self.cut_speech()
        elif began is None or self.presence.may_be_theirs(began, now()):  # else a newcomer speaks
            self._give(self._transcripts.cut(self.presence.last_seen(now())))
        await visit.end(reason)
        self.visit = None
        self._seen_between_visits.clear()
        self.presence.visit_ended(refused=reason == "withdrawn")
        anonymous = visit.enrolment.participant is None
        self.lifecycle.visit_ended(
            reason, anonymous=anonymous, refuser_is_near=self.presence.refuser_is_near
        )
        self.refresh()

    def cut_speech(self) -> None:
        """Speech that is under way stays with whoever is being heard now."""
        self._give(self._transcripts.cut(now()))

    def close_speech(self) -> None:
        """Take the words so far as all that there will be."""
        self._give(self._transcripts.close())

    async def _keep_time(self) -> None:
        while True:
            self.ticked_at = now()
            async with self.changing_visits:
                await self._review()
            self.refresh()
            self._changed.clear()
            deadlines = (self._lost_final_at, self.visit.turns.deadline if self.visit else None)
            wait = min([_TICK, *(at - now() for at in deadlines if at is not None)])
            await wait_at_most(self._changed, max(wait, 0.001))

    async def _review(self) -> None:
        lifecycle, presence = self.lifecycle, self.presence
        presence.review(now())
        if now() >= (self._lost_final_at or math.inf):
            await self._hear(self._transcripts.close())
        if visit := self.visit:
            owes_closing = lifecycle.paused and visit.ending == "limit"
            reason = None if visit.turns.busy or owes_closing else visit.ending
            if visit.enrolment.participant is None and not visit.ending:
                # Someone at a keyboard is not gone when silent, nor is one who is seen to wait.
                waits = lifecycle.paused and presence.sees_visitor
                waits |= not self.playback.abilities.voiced
                busy = self._state() in ("thinking", "speaking")
                reason = presence.over(now(), busy=busy, waiting=waits)
            if reason:
                await self.end_visit(reason)
        is_open = self.services.hours.are_open(local_time())
        lifecycle.observe(is_open=is_open, refuser_is_near=presence.refuser_is_near)
        is_free = self.running.is_set() and lifecycle.takes_visitors and not self.announcements
        if is_free and presence.has_newcomer:
            self.start_visit()

    # The robot and the camera

    async def _follow_robot(self) -> None:
        async for event in self.services.robot.events():
            match event:
                case robots.Connected(abilities):
                    self.close_speech()
                    self._transcripts.reconnected()
                    self.playback.robot_connected(abilities)
                case robots.Disconnected():
                    self.playback.robot_lost()
                    self.presence.lose_touch(now())
                case robots.SoundStarted():
                    self.playback.sound_started()
                case robots.WordReached(index):
                    self.playback.word_reached(index)
                case robots.PeopleSeen(people):
                    self.presence.people(people, now())
                case robots.VoiceHeard():
                    self._give(self._transcripts.voice(now()))
                    self._stretch_is_wanted |= self._hears()
                    if self.visit and self._hears():
                        self.visit.turns.voice(now())
                case robots.Transcript():
                    async with self.changing_visits:
                        await self._hear(self._transcripts.take(event, now()))
            self.refresh()

    async def _hear(self, stretch: Stretch | None) -> None:
        """Give the words to the visit of whoever spoke them, ending or starting one if need be."""
        if stretch and stretch.text and not stretch.late and self._hears():
            self.presence.review(now(), at_once=True)
            voice = self._voice(stretch)
            anonymous = self.visit and self.visit.enrolment.participant is None
            if anonymous and self.presence.is_replaced(now(), voice):
                if self.presence.may_be_theirs(stretch.began, now()):
                    stretch = replace(stretch, text="", missed=stretch.final)
                await self.end_visit("left")
                voice = self._voice(stretch)
            if self.visit is None and voice.meant_for == "robot" and self._hears():
                visit = self.start_visit(voice=voice)
                for keyframe in self._seen_between_visits:
                    visit.see(keyframe, since=stretch.began)
        self._give(stretch)

    def _give(self, stretch: Stretch | None) -> None:
        if stretch is None:
            return
        is_wanted = self._stretch_is_wanted or self._hears() or stretch.late
        self._stretch_is_wanted = is_wanted and not stretch.final
        if self.visit and is_wanted:
            voice = self._voice(stretch)
            if voice.meant_for in ("nobody here", "unclear"):
                stretch = replace(stretch, text="", missed=stretch.final and bool(stretch.text))
            elif stretch.text:
                goodbye = stretch.final and self.visit.language.is_goodbye(stretch.text)
                self.presence.heard(stretch.ended, voice, goodbye=goodbye)
            self.visit.hear(stretch, voice)

    def _voice(self, stretch: Stretch) -> Voice:
        visit = self.visit
        is_participant = visit is not None and visit.enrolment.participant is not None
        return self.presence.voice(
            stretch.began,
            stretch.ended,
            named=is_participant or holds_phrase(stretch.text, self._names),
            asked=visit is not None and stretch.began - visit.turns.asked_at < _JUST_ASKED,
        )

    def _hears(self) -> bool:
        lifecycle = self.lifecycle
        if lifecycle.paused or not (lifecycle.microphone_is_open(now()) and self.running.is_set()):
            return False
        return bool(self.visit) or (lifecycle.takes_visitors and not self.presence.is_empty)

    async def _follow_sight(self) -> None:
        async for view in self.services.sight.changes():
            if self.visit:
                self.visit.see(view)
                self.refresh()
            elif self._hears() and isinstance(view, Keyframe) and view.reason == "change":
                self._seen_between_visits.append(view)

    # The status

    @property
    def _lost_final_at(self) -> float | None:
        return self._transcripts.deadline((self.visit or self).settings.turns.end_silence)

    def _is_free(self) -> bool:
        return self.lifecycle.mode == "automatic" and not self.lifecycle.paused

    def _state(self) -> State:
        lifecycle, turn = self.lifecycle, self.visit.turns.current if self.visit else None
        if lifecycle.paused:
            return "paused"
        if turn and turn.stage == "approval":
            return "approval"
        if self.announcements or (turn and turn.stage != "stopping"):
            if not self.playback.connected:
                return "waiting"
            return "speaking" if self.playback.speaking or not turn or turn.sounded else "thinking"
        if self.visit:
            return "listening"
        return "consent" if lifecycle.awaits_consent else "resting" if lifecycle.resting else "idle"

    def refresh(self) -> None:
        """Bring the visit, the robot and the status in line. It does nothing twice."""
        lifecycle, visit = self.lifecycle, self.visit
        if visit:
            visit.advance()
        self._direct_robot()
        self._count_people()
        named = visit.enrolment if visit else lifecycle.awaited
        status = StatusChanged(
            self._state(),
            lifecycle.mode,
            lifecycle.microphone,
            (
                visit.language if visit else lifecycle.instructions.language or lifecycle.language
            ).tag,
            visit.id if visit else None,
            named.participant if named else None,
            named.condition if named else None,
            lifecycle.instructions.steering,
            tuple(sorted(self.playback.abilities.gestures)),
            lifecycle.by_appointment,
            visit.position if visit else None,
            visit.progress.question if visit else None,
            lifecycle.cut_off,
        )
        before = self.services.bus.status
        if before is None or _without_clock(status) != _without_clock(before):
            self.services.bus.publish(status)
        self._refreshed.set()
        self._changed.set()

    def _direct_robot(self) -> None:
        visit = self.visit
        settings, language = (visit or self).settings, (visit or self.lifecycle).language
        listed = (settings.voice.language, *settings.visits.languages)
        setup = robots.Setup(
            language.tag,
            language.voice,
            settings.voice.face,
            settings.turns.end_silence,
            settings.turns.interruptions,
            tuple(tag for tag in listed if tag != language.tag and settings.visits.languages),
            settings.visits.phrases,
            speech=settings.voice,
        )
        turn = visit.turns.current if visit else None
        over_speech = settings.turns.interruptions and self.playback.abilities.interruptible
        is_audible = bool(
            self.announcements or (turn and (turn.sounded or turn.follows_on) and not over_speech)
        )
        listening = self._hears() and not is_audible
        # A new listen would take the rest of the last visitor's sentence for the next one's first.
        if not (self.changing_visits.locked() or self._transcripts.stranger_speaking(now())):
            self._ask_for(setup, listening)
        elif self.lifecycle.paused or (not listening and not self.changing_visits.locked()):
            self._ask_for(setup, False)
        self.services.sight.watch(not (self.lifecycle.paused or self.lifecycle.resting))
        self.expression.show(self._state(), settings.expression, self.presence.addressee)

    def _ask_for(self, setup: robots.Setup, listening: bool) -> None:
        if setup != self._setup:
            self.services.robot.set_up(setup)
        if listening != self._listening:
            self.services.robot.listen(listening)
            self._transcripts.microphone(listening, now())
        self._setup, self._listening = setup, listening

    def _count_people(self) -> None:
        before, self._near = self._near, set(self.presence.near)
        if self._near != before:
            came, went = len(self._near - before), len(before - self._near)
            self.services.bus.publish(PeopleChanged(len(self._near), came, went))


def _without_clock(status: StatusChanged) -> StatusChanged:
    """A countdown is no news: whoever shows it can count."""
    position = status.position and replace(status.position, seconds_left=None)
    return replace(status, time=0, position=position)
