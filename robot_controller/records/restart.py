"""Keeps what the operator has set, and whose visit was in progress, across a restart."""

import asyncio
import os
import socket
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from robot_controller.atomic import replacing
from robot_controller.concurrency import BackOff, in_daemon_thread
from robot_controller.config.base import LanguageTag
from robot_controller.config.robot import RobotSettings
from robot_controller.config.settings import Settings
from robot_controller.events import (
    CommandHandled,
    Event,
    EventBus,
    Microphone,
    Mode,
    Notice,
    StatusChanged,
    VisitEnded,
)
from robot_controller.records.folder import Folder, cause, file_name, last_try, same_id

CLOSING_SECONDS = 3.0
RESTART_SUFFIX = ".standing.json"


@dataclass(frozen=True)
class OperatorState:
    """What the operator has set, apart from the settings and from any one visit."""

    mode: Mode
    microphone: Microphone
    paused: bool
    by_appointment: bool
    cut_off: str | None
    """The participant whose visit was in progress when the controller stopped."""
    language: LanguageTag | None
    """The one that the operator chose between visits, if it is not that of the settings."""


@dataclass(frozen=True)
class _Saved:
    standing: OperatorState
    mode: Mode
    language: str
    require_consent: bool
    """These three are the settings of the time. One that has been changed since takes effect."""


_json = TypeAdapter(_Saved)


class RestartFile:
    """One robot's `OperatorState` on the disk. It exists only if unlike the settings."""

    def __init__(self, settings: Settings, bus: EventBus) -> None:
        self._settings = settings
        self._bus = bus
        self._folder = Folder(settings.records.dir.absolute())
        name = _robot_name(settings.robot)
        self.path = self._folder.robots / f"{name}{RESTART_SUFFIX}"
        self.budget_path = self._folder.robots / f"{name}.budget.json"
        """Where the same robot's spending is kept. Its folder may not exist yet."""
        consent = settings.study.require_consent
        self._fresh = OperatorState(settings.wizard.mode, "automatic", False, consent, None, None)
        self._wanted = self._fresh
        self._written: OperatorState | None = self._fresh
        self._damaged = False
        self._ended: VisitEnded | None = None
        self._visit: str | None = None
        """The last one that `cut_off` was taken from."""
        self._named_at = time.time()
        self._written_visit: str | None = None
        self._erased: tuple[str, str | None] | None = None
        self._one_writer = threading.Lock()

    def load(self) -> OperatorState | None:
        """What the last run left, or None if it left nothing. It blocks."""
        if not os.path.exists(self.path):
            return None
        try:
            self._wanted = self._restored(_json.validate_json(self.path.read_bytes()))
        except (OSError, ValueError):
            self._wanted, self._damaged = replace(self._fresh, paused=True), True
        self._written = None
        return self._wanted

    async def run(self) -> None:
        """Save each change until cancelled, and then the last."""
        if self._damaged:
            self._bus.publish(
                Notice(f"{self.path} is damaged, so the robot is paused. Check its mode; resume.")
            )
        changed = asyncio.Event()
        with self._bus.subscribe(capacity=10_000) as events:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._keep_saved(changed))
                    async for event in events:
                        self._take(event)
                        if self._wanted != self._written:
                            changed.set()
            finally:
                for event in events.drain():
                    self._take(event)
                if self._settings.robot.api == "console":  # The next script starts afresh.
                    self._wanted = self._fresh
                # A write that is under way may hold something that has since been undone.
                if self._one_writer.locked() or self._wanted != self._written:
                    await last_try(self._save, CLOSING_SECONDS)

    def _restored(self, saved: _Saved) -> OperatorState:
        state, fresh = saved.standing, self._fresh
        if saved.mode != fresh.mode:
            state = replace(state, mode=fresh.mode)
        if saved.language != self._settings.voice.language:
            state = replace(state, language=None)
        if saved.require_consent != fresh.by_appointment:
            state = replace(state, by_appointment=fresh.by_appointment)
        if state.cut_off is not None:
            state = replace(state, by_appointment=True)
        return state

    def _take(self, event: Event) -> None:
        match event:
            case StatusChanged():
                self._wanted = self._following(event)
            case CommandHandled(command="mode", ok=True):
                self._wanted = replace(self._wanted, mode=event.arguments["mode"])
            case VisitEnded():
                self._ended = event
                if event.reason != "shutdown":
                    self._wanted = replace(self._wanted, cut_off=None)

    def _following(self, status: StatusChanged) -> OperatorState:
        state = replace(
            self._wanted,
            # Whoever held it open has let go by the time of a restart.
            microphone="closed" if status.microphone == "open" else status.microphone,
            paused=status.state == "paused",
            by_appointment=status.by_appointment,
        )
        ended = self._ended
        if status.visit is None and status.participant is None and status.state != "consent":
            # Within a visit, the mode may be a phase's and the language the visitor's.
            chosen = None if status.language == self._settings.voice.language else status.language
            state = replace(state, mode=status.mode, language=chosen)
        if ended and ended.reason == "shutdown":
            return state
        if status.visit and status.participant and not (ended and ended.visit == status.visit):
            if status.visit != self._visit:
                self._visit, self._named_at = status.visit, status.time
            return replace(state, cut_off=status.participant)
        return replace(state, cut_off=status.cut_off)

    async def _keep_saved(self, changed: asyncio.Event) -> None:
        back_off, failing = BackOff(0.2, 5), False
        while True:
            await changed.wait()
            changed.clear()
            try:
                await in_daemon_thread(self._save)
            except OSError as error:
                if not failing:
                    problem = f"Cannot write to {self._folder.robots}: {cause(error)}."
                    self._bus.publish(Notice(f"{problem} A restart would undo what you have set."))
                failing = True
                await back_off.pause()
            else:
                back_off.reset()
                failing = False
            if self._wanted != self._written:
                changed.set()

    def _save(self) -> None:
        with self._one_writer:
            wanted, visit = self._wanted, self._visit
            self._folder.make(self._folder.robots)
            if wanted.cut_off is None:
                self._write(wanted)
            else:
                self._folder.make(self._folder.participants)
                with self._folder.locked():
                    if self._was_erased(wanted.cut_off, visit):
                        self._erased = (wanted.cut_off, visit)
                    erased = self._erased == (wanted.cut_off, visit)
                    self._write(replace(wanted, cut_off=None) if erased else wanted)
            self._written, self._written_visit = wanted, visit

    def _was_erased(self, participant: str, visit: str | None) -> bool:
        """Whether they were erased before the id was written, or it has gone from the file."""
        if self._folder.was_erased(participant, self._named_at):
            return True
        before = self._written.cut_off if self._written else participant
        saved = _read(self.path)
        is_gone = saved is not None and saved.standing.cut_off is None
        return is_gone and (before, self._written_visit) == (participant, visit)

    def _write(self, state: OperatorState) -> None:
        if state == self._fresh:
            self.path.unlink(missing_ok=True)
            return
        fresh, language = self._fresh, self._settings.voice.language
        _store(self.path, _Saved(state, fresh.mode, language, fresh.by_appointment))


def remove_participant(path: Path, participant: str) -> bool:
    """Take their id out of that robot's file, and say whether it was there."""
    saved = _read(path)
    if saved is None or not same_id(saved.standing.cut_off, participant):
        return False
    _store(path, replace(saved, standing=replace(saved.standing, cut_off=None)))
    return True


def _read(path: Path) -> _Saved | None:
    try:
        return _json.validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _store(path: Path, saved: _Saved) -> None:
    with replacing(path) as file:
        print(_json.dump_json(saved).decode(), file=file)


def _robot_name(robot: RobotSettings) -> str:
    """Several computers may share the folder, and each has its own loopback and terminal."""
    if robot.api == "console":
        return file_name(f"console {socket.gethostname()}")
    is_local = robot.host in ("localhost", "::1") or robot.host.startswith("127.")
    host = socket.gethostname() if is_local else robot.host.lower()
    return file_name(f"{host} {robot.realtime_port} {robot.remote_port}")
