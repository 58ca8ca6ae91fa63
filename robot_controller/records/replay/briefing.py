"""Tells a replayed reply what the recorded one was told, with today's settings in place of its."""

from collections.abc import Mapping
from typing import Any, get_args

from robot_controller.config.settings import Settings
from robot_controller.memory.persona import Briefing
from robot_controller.records.reading import Record, read_start
from robot_controller.records.replay.inputs import TurnInputs
from robot_controller.study.enrolment import Enrolment
from robot_controller.study.variables import Variables
from robot_controller.text.actions import Action
from robot_controller.text.language import Language

_NEED_SIGHT = ("recall", "closer")


class Briefings:
    def __init__(self, record: Record, settings: Settings) -> None:
        start = read_start(record.path)
        self._settings = settings
        self._recorded: Mapping[str, Any] = start.settings if start else {}
        self._is_study = record.participant is not None
        enrolment = Enrolment(
            record.participant,
            record.condition,
            variables=(start and start.variables) or {},
            session=record.session,
            factors=record.factors,
        )
        self.fill = Variables(settings, enrolment).fill
        """Puts the participant's values in a text's `{name}` places."""

    def for_turn(self, cue: TurnInputs, language: Language, *, sees: bool) -> Briefing:
        controls, situation = cue.controls, cue.situation
        told = [a for a in (situation.actions if situation else ()) if a not in _NEED_SIGHT]
        offered = [*told, *(_NEED_SIGHT if sees else ())]
        return Briefing(
            language.name,
            controls.gestures if controls and self._settings.expression.gestures else (),
            controls.steering if controls else None,
            [action for action in get_args(Action) if action in offered],
            cue.background,
            self._with_new_prompts(situation.notes if situation else [], cue.turn.phase),
        )

    def _with_new_prompts(self, notes: list[str], phase: str | None) -> tuple[str, ...]:
        """Another condition may prompt otherwise. A phase that is not in it keeps its own."""
        if not self._is_study:
            return tuple(notes)
        old = [self._recorded.get("study", {}).get("prompt")]
        new = [self._settings.study.prompt]
        if now := [each.prompt for each in self._settings.phases if each.name == phase]:
            old += [p.get("prompt") for p in self._recorded.get("phases", ()) if p["name"] == phase]
            new += now
        outdated = {self.fill(prompt) for prompt in old if prompt}
        place = next((place for place, note in enumerate(notes) if note in outdated), len(notes))
        later = (note for note in notes[place:] if note not in outdated)
        return (*notes[:place], *(self.fill(prompt) for prompt in new if prompt), *later)
