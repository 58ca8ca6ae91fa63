"""Decides what a named participant's visit is: their condition, session, values and memory."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from robot_controller.commands import NewVisit
from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError
from robot_controller.events import EventBus, Notice
from robot_controller.records.folder import tidy_id
from robot_controller.study.design import Group, groups_of, label
from robot_controller.study.enrolment import Enrolment
from robot_controller.study.history import MAX_MEMORY_CHARACTERS, Attempt, History
from robot_controller.study.journal import Journal
from robot_controller.study.participants import Participant, look_up, read_participants
from robot_controller.study.register import DiskError, Register
from robot_controller.study.variables import Variables, key_of, needed_in

_CUT_OFF = (
    "Their session {last} was cut off, and this is session {this}. "
    "If you meant to resume or repeat it, do so before they speak."
)


@dataclass(frozen=True)
class _Plan:
    """A visit that has passed every check, for someone who may have no group yet."""

    history: History
    enrolments: dict[Group, Enrolment]
    """For each group that they may be in. Without conditions, the only one is empty."""
    given: dict[str, str]
    """The variables that came with this command or an earlier one."""
    taken_up: Attempt | None


class Roster:
    """The study's participants. `run` must be going for their sessions to be stored.

    The constructor reads the participants file, and raises `UsageError`. The methods read it
    again, so that rows can be added in mid-study, and raise `CommandError`.
    """

    def __init__(self, settings: Settings, bus: EventBus) -> None:
        self._settings, self._bus = settings, bus
        self._groups = groups_of(settings)
        self._register = Register(settings)
        self._journal = Journal(settings, bus, self._register)
        variants = [settings.for_condition(name) for name in settings.conditions] or [settings]
        self.remembers = any(each.study.remember for each in variants)
        self._needs_history = bool(self.remembers or self._groups or settings.phases)
        self._people()

    async def run(self) -> None:
        await self._journal.run()

    async def check(self, command: NewVisit) -> None:
        """Refuse a visit that could not run. It stores nothing of it, so it precedes consent."""
        if command.condition not in (None, *self._settings.conditions):
            known = ", ".join(self._settings.conditions) or "none"
            raise CommandError(f"There is no such condition. The settings have: {known}.")
        if (participant := command.participant) is not None:
            await self._catch_up()
            await self._register.do(lambda: self._plan(participant, command))
        elif command.session != "next":
            raise CommandError(f"Name the participant whose session is to {command.session}.")

    async def enrol(self, command: NewVisit) -> Enrolment:
        """Give them a group if they have none, and store it."""
        if (participant := command.participant) is None:
            await self.check(command)
            factors = self._settings.levels_of(command.condition)
            return Enrolment(None, command.condition, _keyed(command.variables), factors=factors)
        await self._catch_up()
        plan = await self._register.do(lambda: self._plan(participant, command))
        group: Group = ()
        if self._groups:
            groups = list(plan.enrolments)
            group = await self._register.do(lambda: self._register.assign(participant, groups))
        enrolment = plan.enrolments[group]
        session = enrolment.session or 1
        if not await self._open_history(participant):
            return replace(enrolment, session=None)

        last, study = plan.history.last_that_counts, self._settings_of(enrolment).study
        if last and last.was_cut and last.bookmark and command.session == "next":
            self._bus.publish(Notice(_CUT_OFF.format(last=last.session, this=session)))
        resumed = plan.taken_up if command.session == "resume" else None
        attempt = Attempt(
            visit="",
            session=session,
            condition=enrolment.condition,
            time=time.time(),
            variables=plan.given,
            resumed=resumed is not None,
            bookmark=resumed.bookmark if resumed else None,
            remembered=study.remember,
        )
        self._journal.expect(participant, attempt)
        background = plan.history.background(
            session,
            study.remember_tokens,
            attempt.time,
            remember=study.remember,
            resume=attempt.resumed,
        )
        return replace(enrolment, background=background, resume_at=attempt.bookmark)

    async def participants(self) -> list[str]:
        """The ids in the participants file."""
        return list(await self._register.do(self._people))

    async def group_sizes(self) -> dict[str, int]:
        sizes = await self._register.do(self._register.sizes) if self._groups else {}
        return {label(group): sizes[group] for group in self._groups}

    async def memory_of(self, participant: str) -> str:
        """What their next session will be told of the earlier ones."""
        await self._catch_up()
        history = await self._register.do(lambda: self._register.history_of(tidy_id(participant)))
        if history is None:
            return ""
        last = history.attempts[-1].condition if history.attempts else None
        settings = self._settings.for_condition(last if last in self._settings.conditions else None)
        return history.memory(settings.study.remember_tokens)

    async def correct_memory(self, participant: str, text: str) -> None:
        """Put this text in place of all that is remembered of them so far."""
        if len(text) > MAX_MEMORY_CHARACTERS:
            raise CommandError(f"A memory has at most {MAX_MEMORY_CHARACTERS:,} characters.")
        await self._catch_up()
        register, participant = self._register, tidy_id(participant)
        if not await register.do(
            lambda: (
                register.history_of(participant) is not None
                and register.amend(participant, lambda history: history.correct(text))
            )
        ):
            raise CommandError(f"{participant!r} has had no session. Check the id.")

    async def _catch_up(self) -> None:
        with contextlib.nullcontext() if self._needs_history else contextlib.suppress(DiskError):
            await self._journal.catch_up()

    async def _open_history(self, participant: str) -> bool:
        """Where sessions are only counted, a failing disk is no reason to refuse a visit."""
        if self._needs_history or self._settings.records.enabled:
            try:
                await self._register.do(lambda: self._register.open_history(participant))
            except DiskError:
                if self._needs_history:
                    raise
            else:
                return True
        return False

    # These block.

    def _people(self) -> dict[str, Participant]:
        path = self._settings.study.participants
        return read_participants(path, self._settings) if path else {}

    def _plan(self, participant: str, command: NewVisit) -> _Plan:
        path = self._settings.study.participants
        row = look_up(self._people(), participant, path) if path else Participant({})
        history = self._register.history_of(participant) or History(participant=participant)
        last = history.last_that_counts
        taken_up = None if command.session == "next" else history.to_take_up
        if taken_up and taken_up.ended == "limit" and command.session == "resume":
            raise CommandError(
                f"Their session {taken_up.session} ran to its end. Repeat it, or start the next."
            )
        session = taken_up.session if taken_up else last.session + 1 if last else 1
        condition = command.condition or (taken_up.condition if taken_up else None)
        given = dict(history.attempts[-1].variables) if history.attempts else {}
        given |= _keyed(command.variables)
        variables, enrolments = {**row.variables, **given}, {}
        for group in self._groups_for(participant, row, command.condition):
            if 1 < len(group) < session and not condition:
                raise CommandError(
                    f"They have had all {len(group)} conditions. "
                    "Repeat their last session, or name a condition for one more."
                )
            order = group if len(group) > 1 else ()
            own = condition or (order[session - 1] if order else group[0] if group else None)
            factors = self._settings.levels_of(own)
            enrolments[group] = Enrolment(participant, own, variables, session, order, factors)
            self._check_can_run(enrolments[group])
        return _Plan(history, enrolments, given, taken_up)

    def _groups_for(self, participant: str, row: Participant, named: str | None) -> list[Group]:
        """Within subjects, a condition that is named leaves their order as it is."""
        if not self._groups:
            return [()]
        if named and not self._settings.study.within:
            return [(named,)]
        listed = [g for g in self._groups if not row.conditions or g[0] in row.conditions]
        if (own := self._register.group_of(participant)) is None:
            return [group for group in self._groups if group[0] == named] or listed
        if own not in self._groups and not named:
            raise CommandError(
                f"This participant's condition, {label(own)!r}, is no longer in the settings. "
                "Put it back, or name another."
            )
        if own not in listed and not named:
            raise CommandError(
                f"This participant was given {label(own)!r}, but the participants file now says "
                "otherwise. Correct the file, or name the condition."
            )
        return [own]

    def _settings_of(self, enrolment: Enrolment) -> Settings:
        if enrolment.condition not in (None, *self._settings.conditions):
            raise CommandError(f"{enrolment.condition!r} is no longer in the settings.")
        return self._settings.for_condition(enrolment.condition)

    def _check_can_run(self, enrolment: Enrolment) -> None:
        settings, session = self._settings_of(enrolment), enrolment.session or 1
        if settings.phases and not settings.phases_in(session):
            raise CommandError(
                f"The protocol has no phase for session {session}. Repeat or resume their last."
            )
        variables = Variables(settings, enrolment)
        if variables.in_use and (missing := variables.lacking(needed_in(settings, session))):
            places = ", ".join(f"{{{key}}}" for key in missing)
            raise CommandError(
                f"{enrolment.participant!r} has no value for {places}. "
                "Put it in the participants file, or pass it in `variables`."
            )


def _keyed(variables: Mapping[str, str]) -> dict[str, str]:
    return {key_of(name): value for name, value in variables.items()}
