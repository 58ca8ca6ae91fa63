"""Carries out commands, whichever way they came in."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from robot_controller import commands
from robot_controller.attachments.base import Document
from robot_controller.concurrency import now
from robot_controller.config.base import without_credentials
from robot_controller.dialogue.coordinator import Coordinator
from robot_controller.dialogue.playback import Speech
from robot_controller.dialogue.reply import Script
from robot_controller.dialogue.turn import Turn
from robot_controller.dialogue.turn_taking import MAX_WAITING
from robot_controller.dialogue.visit import Visit
from robot_controller.errors import AttachmentError, CommandError
from robot_controller.events import CommandHandled, Notice, Origin
from robot_controller.study.enrolment import Enrolment
from robot_controller.text.language import Language

Fetch = Callable[[commands.Attach, Origin], Awaitable[Document]]


class Enrolling(Protocol):
    """The study's roster, as the dialogue knows it. Both methods may raise `CommandError`."""

    async def check(self, command: commands.NewVisit) -> None: ...

    async def enrol(self, command: commands.NewVisit) -> Enrolment: ...


class Commands:
    """Turns each command into calls on the owners of the state that it changes."""

    def __init__(self, coordinator: Coordinator, roster: Enrolling, fetch: Fetch) -> None:
        self._coordinator, self._roster, self._fetch = coordinator, roster, fetch
        self._lifecycle, self._bus = coordinator.lifecycle, coordinator.services.bus

    async def send(self, command: commands.Command, origin: Origin) -> None:
        coordinator, error = self._coordinator, None
        before = coordinator.visit
        try:
            if not coordinator.running.is_set():
                raise CommandError("The controller is still starting, or has stopped.")
            await self._carry_out(command, origin)
        except (CommandError, AttachmentError) as problem:
            error = str(problem)
        # A slow command stays with the visit in which it was given, and no later one records it.
        starts_one = isinstance(command, commands.NewVisit) or before is None
        visit = coordinator.visit if starts_one else before
        arguments = command.model_dump(exclude={"command"})
        if isinstance(command, commands.Attach):
            arguments["source"] = without_credentials(command.source)
        if isinstance(command, commands.NewVisit) and error:
            visit, arguments = None, {}  # it names someone else
        self._bus.publish(
            CommandHandled(
                visit.id if visit else None, command.command, origin, not error, arguments, error
            )
        )
        coordinator.refresh()
        if error:
            raise CommandError(error)

    async def _carry_out(self, command: commands.Command, origin: Origin) -> None:
        coordinator, lifecycle, visit = self._coordinator, self._lifecycle, self._coordinator.visit
        match command:
            case commands.Say(text=text) if visit:
                is_prepared = text in visit.settings.wizard.lines.values()
                text = visit.progress.fill(text) if is_prepared else text
                visit.turns.queue(Turn("operator", now(), text, say_id=command.id))
            case commands.Say(text=text):
                self._announce(text)
            case commands.SpeakNow(text=text):
                self._speak_now(text)
            case commands.Hear(text=text):
                visit = self._open_visit()
                visit.type(text)
                coordinator.presence.heard(now(), goodbye=visit.language.is_goodbye(text))
            case commands.Attach():
                visit = self._open_visit()
                document = await self._fetch(command, origin)
                if visit.ending:
                    raise CommandError("The visit ended before the file was read.")
                visit.attach(document)
            case commands.Note():
                self._note(command)
            case commands.Steer():
                lifecycle.instructions.steer(command)
                if visit:
                    visit.turns.context_changed()
            case commands.Stop():
                coordinator.announcements.cancel_all()
                if visit:
                    visit.turns.stop(now())
            case commands.Pause():
                coordinator.announcements.cancel_all()
                coordinator.close_speech()
                lifecycle.set_paused(True)
            case commands.Resume():
                lifecycle.set_paused(False)
            case commands.NewVisit():
                async with coordinator.changing_visits:
                    await self._new_visit(command)
            case commands.Consent(given=given):
                async with coordinator.changing_visits:
                    await self._consent(given)
            case commands.EndVisit() if lifecycle.awaits_consent:
                lifecycle.decline()
            case commands.EndVisit():
                if not (visit := self._present_visit()).ending:
                    visit.turns.stop(now())
                    visit.close("operator", visit.progress.closing)
            case commands.NextPhase() | commands.PreviousPhase():
                self._move(forwards=isinstance(command, commands.NextPhase))
            case commands.SetLanguage(language=tag):
                await self._set_language(tag)
            case commands.SetMode(mode=mode):
                lifecycle.set_mode(mode)
            case commands.Approve(text=text, proposal=proposal):
                self._present_visit().turns.approve(text, proposal, now())
            case commands.Regenerate():
                self._present_visit().turns.regenerate()
            case commands.Gesture(name=name):
                self._gesture(name)
            case commands.Look():
                coordinator.expression.hold_gaze(command)
            case commands.Light(colour=colour):
                coordinator.expression.hold_light(colour)
            case commands.SetMicrophone(microphone=microphone):
                end_silence = (visit or coordinator).settings.turns.end_silence
                lifecycle.set_microphone(microphone, end_silence, now())
            case commands.Marker():
                self._present_visit()

    def _present_visit(self) -> Visit:
        if self._coordinator.visit is None:
            raise CommandError("No visit is in progress.")
        return self._coordinator.visit

    def _open_visit(self) -> Visit:
        """The visit for a visitor's words or file, started if need be."""
        lifecycle, visit = self._lifecycle, self._coordinator.visit
        if lifecycle.paused:
            raise CommandError("The robot is paused. Resume it first.")
        if visit and not visit.ending:
            return visit
        if lifecycle.awaits_consent:
            raise CommandError("Consent has not been recorded yet.")
        if lifecycle.resting:
            raise CommandError("It is outside the opening hours. Start a new visit to go on.")
        if not lifecycle.takes_visitors:
            raise CommandError("No visit is in progress. Start a new one.")
        return self._coordinator.start_visit()

    def _announce(self, text: str) -> None:
        coordinator, playback = self._coordinator, self._coordinator.playback
        if len(coordinator.announcements) >= MAX_WAITING:
            raise CommandError(f"{MAX_WAITING} lines are already waiting to be spoken.")
        speech = Speech(self._lifecycle.language)

        async def announce() -> None:
            script = Script.verbatim(text, speech.language, playback.abilities.gestures)
            await playback.play(speech, script)
            if not (speech.spoken or playback.connected):
                self._bus.publish(Notice("A line was not spoken, since the robot is away."))

        coordinator.announcements.start(announce()).add_done_callback(
            lambda _: coordinator.refresh()
        )

    def _speak_now(self, text: str | None) -> None:
        if self._lifecycle.mode == "manual":
            raise CommandError("In manual mode the model is not asked. Use say.")
        visit = self._open_visit()
        cue = visit.profile.persona.wording["speak_now"]
        visit.turns.queue(Turn("remark", now(), cue=f"{cue} {text}" if text else cue))

    def _note(self, note: commands.Note) -> None:
        lifecycle, visit = self._lifecycle, self._coordinator.visit
        if note.key or note.seconds:
            lifecycle.instructions.read(note, now(), lasting=note.keep or lifecycle.stage == "idle")
        elif visit:
            visit.note(note.text)
        else:
            lifecycle.instructions.hold(note.text, now(), named=lifecycle.awaits_consent)
        if visit:
            visit.turns.context_changed()
            if note.speak and not (lifecycle.mode == "manual" or lifecycle.paused or visit.ending):
                self._speak_now(f"Tell them: {note.text}")

    def _move(self, *, forwards: bool) -> None:
        if (visit := self._present_visit()).ending:
            raise CommandError("The visit is ending.")
        steps = (visit.progress.next if forwards else visit.progress.back)(visit.elapsed)
        visit.turns.stop(now())
        visit.follow(steps)

    def _gesture(self, name: str) -> None:
        playback = self._coordinator.playback
        if not playback.connected:
            raise CommandError("The robot is not connected.")
        if name not in playback.abilities.gestures:
            known = ", ".join(sorted(playback.abilities.gestures)) or "none"
            raise CommandError(f"The robot has no such gesture. It has: {known}.")
        self._coordinator.services.robot.gesture(name)

    async def _new_visit(self, command: commands.NewVisit) -> None:
        coordinator, lifecycle = self._coordinator, self._lifecycle
        if lifecycle.is_repeat(command, now()):
            return
        await self._roster.check(command)
        await coordinator.end_visit("operator")
        lifecycle.expect(command, now())
        if not lifecycle.awaits_consent:
            try:
                await self._begin(command)
            finally:
                lifecycle.decline()

    async def _consent(self, given: bool) -> None:
        coordinator, lifecycle = self._coordinator, self._lifecycle
        if lifecycle.awaited and given:
            await self._begin(lifecycle.awaited)
        elif lifecycle.awaited:
            lifecycle.decline()
        elif coordinator.visit is None:
            raise CommandError("Nobody's consent is awaited. Start a new visit first.")
        elif not given:
            await coordinator.end_visit("withdrawn")

    async def _begin(self, command: commands.NewVisit) -> None:
        enrolment = await self._roster.enrol(command)
        if self._lifecycle.awaited is command:
            self._coordinator.cut_speech()
            self._coordinator.start_visit(enrolment)

    async def _set_language(self, tag: str) -> None:
        coordinator, given_for = self._coordinator, self._lifecycle.instructions
        settings = (coordinator.visit or coordinator).settings
        language = await asyncio.to_thread(Language.load, tag, settings)
        if given_for is not self._lifecycle.instructions:
            raise CommandError("The visit ended before the language was changed.")
        self._lifecycle.set_language(language)
        if coordinator.visit:
            coordinator.visit.turns.rethink()
