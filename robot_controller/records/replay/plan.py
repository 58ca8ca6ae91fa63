"""Settles what a visit is replayed with, before any of it is sent anywhere."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from robot_controller.config.loading import load_settings
from robot_controller.config.settings import Condition, Settings
from robot_controller.errors import UsageError
from robot_controller.memory.persona import Briefing
from robot_controller.records.reading import Record, RecordError, read_start
from robot_controller.records.replay.inputs import TurnInputs, inputs_by_turn, view_in
from robot_controller.study.enrolment import Enrolment
from robot_controller.study.variables import Variables
from robot_controller.text.actions import Action
from robot_controller.text.language import Language
from robot_controller.vision.base import Blind

Flags = Mapping[str, Mapping[str, Any]]
"""Settings from the command line, by section."""

_NEED_SIGHT = ("recall", "closer")


class Plan:
    """A visit's turns, and the settings that take the place of those that it ran with."""

    def __init__(
        self, record: Record, config: Path | None, condition: str | None, flags: Flags
    ) -> None:
        """The flags beat the condition, which by default is the visit's own."""
        start = read_start(record.path)
        if start is None or not start.keeps_text:
            raise RecordError(
                f"{record.name} has no text to replay: it kept only timings and counts. "
                "Words are kept for participants, or as `[records] text` says."
            )
        self.record, self._recorded = record, start.settings
        self.turns = list(inputs_by_turn(record))
        if not any(inputs.is_for_model for inputs in self.turns):
            raise RecordError(f"{record.name} has no text to replay: the visitor took no turn.")

        base = load_settings(config)
        self.caveats = []
        if condition is None and record.condition in base.conditions:
            condition = record.condition
        elif condition is None and record.condition:
            self.caveats.append(f"Its condition, {record.condition!r}, is not in these settings.")
        self.settings = settings = _overridden(base, condition, flags)
        was = start.settings.get("model", {})
        named = settings.model.model_fields_set & {"provider", "base_url"}
        if not named and was.get("base_url") != settings.model.base_url:
            raise UsageError(
                f"This visit did not use {settings.model.base_url}, where the default settings "
                "would send it. Choose a server with --config, --provider or --base-url."
            )
        if settings.memory.strategy != "none":
            self.caveats += _missing_frames(record, self.turns)
        if any(inputs.tools for inputs in self.turns):
            self.caveats.append(
                "No tool is called. The model is shown what each returned at the time."
            )

        strategy = start.settings.get("memory", {}).get("strategy")
        self.recorded_with = _label(record.condition, was.get("name"), strategy)
        persona = flags.get("persona", {}).get("file")
        self.replayed_with = _label(
            condition, settings.model.name, settings.memory.strategy, persona and persona.name
        )
        enrolment = Enrolment(
            record.participant,
            record.condition,
            variables=start.variables or {},
            session=record.session,
            factors=record.factors,
        )
        self.fill = Variables(settings, enrolment).fill
        """Puts the participant's values in a text's `{name}` places."""

    def briefing(self, inputs: TurnInputs, language: Language, *, sees: bool) -> Briefing:
        """What the recorded reply was told, with today's settings in place of its own."""
        controls, situation = inputs.controls, inputs.situation
        told = [a for a in (situation.actions if situation else ()) if a not in _NEED_SIGHT]
        offered = [*told, *(_NEED_SIGHT if sees else ())]
        return Briefing(
            language.name,
            controls.gestures if controls and self.settings.expression.gestures else (),
            controls.steering if controls else None,
            [action for action in get_args(Action) if action in offered],
            inputs.background,
            self._with_new_prompts(situation.notes if situation else [], inputs.turn.phase),
        )

    def _with_new_prompts(self, notes: list[str], phase: str | None) -> tuple[str, ...]:
        """Another condition may prompt otherwise. A phase that is not in it keeps its own."""
        if self.record.participant is None:
            return tuple(notes)
        old = [self._recorded.get("study", {}).get("prompt")]
        new = [self.settings.study.prompt]
        if now := [each.prompt for each in self.settings.phases if each.name == phase]:
            old += [p.get("prompt") for p in self._recorded.get("phases", ()) if p["name"] == phase]
            new += now
        outdated = {self.fill(prompt) for prompt in old if prompt}
        place = next((place for place, note in enumerate(notes) if note in outdated), len(notes))
        later = (note for note in notes[place:] if note not in outdated)
        return (*notes[:place], *(self.fill(prompt) for prompt in new if prompt), *later)


def _overridden(base: Settings, condition: str | None, flags: Flags) -> Settings:
    """Its `summary_model` inherits from the file's model, and not from the flags."""
    if condition is not None and condition not in base.conditions:
        known = ", ".join(base.conditions) or "none"
        raise UsageError(f"--condition: there is no {condition!r}. The settings have: {known}.")
    load_settings(None, **flags)  # For its message about a bad value.
    settings = base.for_condition(condition)
    summarising = base.summary_model and base.model.overridden_by(base.summary_model)
    changes = Condition.model_validate(flags).applied_to(settings)
    return settings.model_copy(update={**changes, "summary_model": summarising})


def _missing_frames(record: Record, turns: Sequence[TurnInputs]) -> list[str]:
    frames = [
        entry
        for inputs in turns
        for entry in inputs.before + inputs.during
        if entry.kind == "frame"
    ]
    missing = sum(isinstance(view_in(record, frame), Blind) for frame in frames)
    if not frames:
        return ["The record has no frames, as the robot saw none. The replay is blind too."]
    if missing == len(frames):
        return ["The record has no frames, so the replay is blind. `[records] frames` keeps them."]
    if missing:
        return [
            f"{missing} of {len(frames)} frames are missing. The replay is blind in their place."
        ]
    return []


def _label(*parts: str | None) -> str:
    return ", ".join(part for part in parts if part)
