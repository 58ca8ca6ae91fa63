"""Checks a study's protocol, and prints it as it will run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.base import Section
from robot_controller.config.conditions import keys_set_by
from robot_controller.config.settings import Settings
from robot_controller.config.study import Phase
from robot_controller.events import EventBus
from robot_controller.service.doctor.findings import Check, Outcome, Outcomes
from robot_controller.study.design import groups_of
from robot_controller.study.enrolment import Enrolment
from robot_controller.study.participants import Participant, read_participants
from robot_controller.study.roster import Roster
from robot_controller.study.variables import Variables, needed_in

_NAMED = 5


def study_checks(settings: Settings) -> Iterator[Check]:
    if settings.phases or settings.conditions or settings.study.model_fields_set:
        late = "Its files do not answer. Check study.participants and records.dir."
        yield Check("Study", _study(settings), 60, late)


async def _study(settings: Settings) -> Outcomes:
    path = settings.study.participants
    people = await in_daemon_thread(lambda: read_participants(path, settings) if path else {})
    if path:
        columns = dict.fromkeys(key for person in people.values() for key in person.variables)
        yield "ok", f"{path.name} lists {len(people)}, with: {', '.join(columns) or 'only ids'}."
    for name, condition in settings.conditions.items():
        keys = ", ".join(sorted(keys_set_by(condition)))
        yield "found", f"Condition {name} overrides {keys or 'nothing'}."
    roster = await in_daemon_thread(lambda: Roster(settings, EventBus()))
    for group, size in (await roster.group_sizes()).items():
        yield "found", f"Group {group} has {size} so far."
    for outcome in await in_daemon_thread(lambda: list(_protocols(settings, people))):
        yield outcome


def _protocols(settings: Settings, people: Mapping[str, Participant]) -> Iterator[Outcome]:
    """Conditions and sessions that run alike are printed once."""
    runs = list(_runs(settings))
    alike: dict[tuple[str, ...], list[Enrolment]] = {}
    problems: list[Outcome] = []
    for own, run in runs:
        eligible = {
            name: person
            for name, person in people.items()
            if settings.study.within or run.condition in (person.conditions or [run.condition])
        }
        problems += _gaps(own, run, eligible)
        problems += _unknown_tools(own)
        fill: Callable[[str], str] = str
        for name in list(eligible)[:1]:
            example = replace(run, participant=name, variables=eligible[name].variables)
            fill = Variables(own, example).fill
        alike.setdefault(tuple(_described(own, run.session or 1, fill)), []).append(run)
    for lines, group in alike.items():
        yield "found", f"{_heading(group, [run for _, run in runs])}:"
        yield from (("found", f"  {line}") for line in lines)
    yield from dict.fromkeys(problems)


def _runs(settings: Settings) -> Iterator[tuple[Settings, Enrolment]]:
    """Each session of each condition that has anything to run."""
    longest = max(map(len, groups_of(settings)), default=1)
    for condition in settings.conditions or [None]:
        own, levels = settings.for_condition(condition), settings.levels_of(condition)
        listed = {session for phase in own.phases for session in phase.sessions}
        for session in sorted({*range(1, longest + 1), *listed}):
            if session == 1 or not own.phases or own.phases_in(session):
                yield own, Enrolment("ID", condition, session=session, factors=levels)


def _heading(group: list[Enrolment], runs: list[Enrolment]) -> str:
    """It names the conditions and the sessions, unless the group has them all."""
    parts = []
    for kind in ("condition", "session"):
        own = dict.fromkeys(str(getattr(run, kind)) for run in group)
        if len(own) < len({getattr(run, kind) for run in runs}):
            parts.append(f"{kind.title()}{'s' * (len(own) > 1)} {', '.join(own)}")
    return "; ".join(parts) or "The protocol"


def _described(settings: Settings, session: int, fill: Callable[[str], str]) -> Iterator[str]:
    study, phases = settings.study, settings.phases_in(session)
    if study.remember:
        yield "The model is told of their earlier sessions."
    if study.prompt:
        yield f"Tell the model: {fill(study.prompt)}"
    if study.opening:
        yield f"Say: “{fill(study.opening)}”"
    for number, phase in enumerate(phases, 1):
        yield f"{number}. {phase.name}"
        yield from (f"   {line}" for line in _phase(phase, fill))
    if (limits := _limits(study.max_turns, study.max_seconds)) or not phases:
        yield f"End the visit {' or '.join(limits) or 'on your command'}."
    if study.closing:
        yield f"Say: “{fill(study.closing)}”"


def _phase(phase: Phase, fill: Callable[[str], str]) -> Iterator[str]:
    overrides = {"wizard", "expression", "turn_taking", "tools", "reprompt"}
    for key in sorted(overrides & phase.model_fields_set):
        value = getattr(phase, key)
        if isinstance(value, Section):
            given = value.model_dump(exclude_unset=True).items()
            yield from (f"Set {key}.{inner} = {each}" for inner, each in given)
        else:
            yield f"Set {key} = {list(value) if isinstance(value, tuple) else value}"
    yield from (f"Show the model: {source}" for source in phase.attachments)
    if phase.say:
        yield f"Say: “{fill(phase.say)}”"
    if phase.prompt:
        yield f"Tell the model: {fill(phase.prompt)}"
    for question in phase.questions:
        most = phase.follow_ups_to(question)
        yield f"Ask: “{fill(question.ask)}”" + (f" Follow-ups: at most {most}." if most else "")
    ends = _limits(phase.turns, phase.seconds)
    if phase.until and phase.questions:
        yield f"Leave a question's follow-ups once {fill(phase.until)}."
    elif phase.until:
        ends.append(f"once {fill(phase.until)}")
    if phase.questions:
        ends.append("after the last question")
    yield f"Move on {'at once' if phase.turns == 0 else ' or '.join(ends) or 'on your command'}."


def _limits(turns: int | None, seconds: float | None) -> list[str]:
    after_turns = [f"after {turns} turn{'s' * (turns > 1)}"] if turns else []
    return after_turns + ([f"after {seconds:g} s"] if seconds else [])


def _gaps(
    settings: Settings, run: Enrolment, people: Mapping[str, Participant]
) -> Iterator[Outcome]:
    """The places for which someone has no value."""
    if settings.phases and not settings.phases_in(run.session or 1):
        yield "failed", "No phase runs in session 1. Check `sessions` and `skip`."
    nobodys = Variables(settings, run)
    for key in nobodys.lacking(needed_in(settings, run.session or 1)):
        without = [name for name, person in people.items() if key not in person.variables]
        if not nobodys.in_use:
            fix = "name a participants file, or pass `variables` to every new_visit"
            yield "warning", f"{{{key}}} is taken as it stands. To have it filled, {fix}."
        elif not settings.study.participants:
            yield "warning", f"Each new_visit must pass {{{key}}}, since no file gives it."
        elif without:
            who = ", ".join(without[:_NAMED]) + ", and others" * (len(without) > _NAMED)
            yield "failed", f"{{{key}}} has no value for {who}. Fill in its column."


def _unknown_tools(settings: Settings) -> Iterator[Outcome]:
    """A server's tools have names that the settings do not know."""
    lists = (settings.study.tools, *(phase.tools for phase in settings.phases))
    named = {name for tools in lists for name in tools or ()}
    if not any(tool.is_server for tool in settings.tools.values()):
        for name in sorted(named - set(settings.tools)):
            yield "warning", f"The tool {name!r} is not in [tools]. Correct it, unless it is code."
