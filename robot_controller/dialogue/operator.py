"""Carries out commands, whichever way they came in."""

import asyncio
from collections.abc import Awaitable, Callable

from robot_controller import commands
from robot_controller.attachments.base import Document
from robot_controller.concurrency import now
from robot_controller.config.base import without_credentials
from robot_controller.dialogue.host import Host
from robot_controller.dialogue.robot_turn import RobotTurn
from robot_controller.dialogue.visit import Visit
from robot_controller.errors import AttachmentError, CommandError
from robot_controller.events import CommandHandled, Origin
from robot_controller.text.language import Language

Assign = Callable[[str, str | None], Awaitable[str | None]]
Fetch = Callable[[commands.Attach, Origin], Awaitable[Document]]


class Operator:
    def __init__(self, host: Host, assign: Assign, fetch: Fetch) -> None:
        self._host = host
        self._stage = host.stage
        self._assign = assign
        self._fetch = fetch

    async def send(self, command: commands.Command, origin: Origin) -> None:
        host, error = self._host, None
        before = host.visit
        try:
            if not host.running.is_set():
                raise CommandError("The controller is still starting, or has stopped.")
            await self._carry_out(command, origin)
        except (CommandError, AttachmentError) as problem:
            error = str(problem)
        # A slow command stays with the visit in which it was given, and no later one records it.
        starts_one = isinstance(command, commands.NewVisit) or before is None
        visit = host.visit if starts_one else before
        arguments = command.model_dump(exclude={"command"})
        if isinstance(command, commands.Attach):
            arguments["source"] = without_credentials(command.source)
        if isinstance(command, commands.NewVisit) and error:
            arguments = {}  # it names someone else
        visit_id = visit.id if visit else None
        self._stage.bus.publish(
            CommandHandled(visit_id, command.command, origin, not error, arguments, error)
        )
        host.refresh()
        if error:
            raise CommandError(error)

    async def _carry_out(self, command: commands.Command, origin: Origin) -> None:
        host, stage, visit = self._host, self._stage, self._host.visit
        match command:
            case commands.Say(text=text):
                self._say(text)
            case commands.Hear(text=text):
                self._open_visit().type(text)
                host.presence.heard(now())
            case commands.Attach():
                await self._attach(command, origin)
            case commands.Note(text=text):
                if visit:
                    visit.note(text)
                else:
                    host.early_notes.append((now(), text))
            case commands.Steer(text=text, keep=keep):
                stage.steering, stage.keep_steering = text or None, keep
                if visit:
                    visit.context_changed()
            case commands.Stop():
                self._stop()
            case commands.Pause() | commands.Resume():
                host.paused = isinstance(command, commands.Pause)
                stage.sight.watch(not host.paused)
                if host.paused:
                    self._stop()
                    if visit:
                        visit.go_deaf_and_blind()
            case commands.NewVisit(participant=participant, condition=condition):
                await self._new_visit(participant, condition)
            case commands.Consent(given=given):
                await self._consent(given)
            case commands.EndVisit():
                if host.awaited:
                    host.awaited = None
                else:
                    host.close_visit(self._present_visit(), "operator")
            case commands.SetLanguage(language=tag):
                await self._set_language(tag)
            case commands.SetMode(mode=mode):
                stage.mode = mode
                if visit:
                    visit.mode_changed()
            case commands.Approve(text=text, proposal=proposal):
                self._present_visit().approve(text, proposal)
            case commands.Regenerate():
                self._present_visit().regenerate()
            case commands.Gesture(name=name):
                if name not in stage.abilities.gestures:
                    known = ", ".join(sorted(stage.abilities.gestures)) or "none"
                    raise CommandError(f"The robot has no such gesture. It has: {known}.")
                stage.robot.gesture(name)
            case commands.SetMicrophone(microphone=microphone):
                settings = visit.profile.settings if visit else host.settings
                host.ears.set_microphone(microphone, settings.turns.end_silence)
            case commands.Marker():
                self._present_visit()

    def _present_visit(self) -> Visit:
        if self._host.visit is None:
            raise CommandError("No visit is in progress.")
        return self._host.visit

    def _open_visit(self) -> Visit:
        """The visit for a visitor's words or file, started if need be."""
        host = self._host
        if host.paused:
            raise CommandError("The robot is paused. Resume it first.")
        if host.visit and not host.visit.ending:
            return host.visit
        if host.awaited:
            raise CommandError("Consent has not been recorded yet.")
        if host.visit or not host.takes_visitors:
            raise CommandError("No visit is in progress. Start a new one.")
        return host.start_visit()

    def _say(self, text: str) -> None:
        host = self._host
        if host.visit:
            host.visit.say(text)
            return
        host.floor.check_room()
        turn = RobotTurn(
            self._stage, host.settings, host.language, None, "operator", lambda turn: host.refresh()
        )
        turn.text = text
        host.floor.add(turn)

    def _stop(self) -> None:
        host = self._host
        floor = host.visit.floor if host.visit else host.floor
        floor.stop(*floor.turns)

    async def _attach(self, command: commands.Attach, origin: Origin) -> None:
        visit = self._open_visit()
        document = await self._fetch(command, origin)
        if visit.ending:
            raise CommandError("The visit ended before the file was read.")
        visit.attach(document)

    async def _new_visit(self, participant: str | None, condition: str | None) -> None:
        host = self._host
        if condition not in host.profiles:
            known = ", ".join(host.settings.conditions) or "none"
            raise CommandError(f"There is no such condition. The settings have: {known}.")
        async with host.changing_visits:
            host.by_appointment = participant is not None or host.settings.study.require_consent
            await host.end_visit("operator")
            if host.settings.study.require_consent:
                host.awaited = (participant, condition)
            else:
                await self._begin(participant, condition)

    async def _consent(self, given: bool) -> None:
        host = self._host
        async with host.changing_visits:
            if host.awaited:
                if given:
                    await self._begin(*host.awaited)
                host.awaited = None
            elif host.visit and not given:
                await host.end_visit("operator")
            elif not host.visit:
                raise CommandError("Nobody's consent is awaited. Start a new visit first.")

    async def _begin(self, participant: str | None, condition: str | None) -> None:
        host = self._host
        if participant is not None:
            condition = await self._assign(participant, condition)
        host.welcome(host.start_visit(participant, condition))

    async def _set_language(self, tag: str) -> None:
        host, visit = self._host, self._host.visit
        settings = visit.profile.settings if visit else host.settings
        language = await asyncio.to_thread(Language.load, tag, settings)
        if visit:
            visit.turns.language = language
            visit.context_changed()
        else:
            host.language = language
