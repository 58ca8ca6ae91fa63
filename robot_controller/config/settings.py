"""All sections together."""

import math
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator

from robot_controller.config.attachments import AttachmentSettings
from robot_controller.config.base import LanguageTag, Name, Section, without_credentials
from robot_controller.config.camera import CameraSettings
from robot_controller.config.conditions import CROSS, Condition, Phases, cells, cross
from robot_controller.config.desk import HourSettings, MannerSettings
from robot_controller.config.dialogue import (
    ExpressionSettings,
    LanguageSettings,
    TurnSettings,
    VisitSettings,
)
from robot_controller.config.memory import MemorySettings, PersonaSettings
from robot_controller.config.model import BudgetSettings, ModelSettings
from robot_controller.config.mqtt import MqttSettings
from robot_controller.config.records import RecordSettings
from robot_controller.config.robot import RobotSettings
from robot_controller.config.ros import RosSettings
from robot_controller.config.study import Phase, StudySettings, WizardSettings, mode_set_in
from robot_controller.config.tools import ToolSettings
from robot_controller.config.voice import VoiceSettings
from robot_controller.config.web import WebSettings
from robot_controller.events import Mode

__all__ = ["Condition", "Settings"]

_MAX_CELLS = 256


class Settings(Section):
    robot: RobotSettings = RobotSettings()
    camera: CameraSettings = CameraSettings()
    model: ModelSettings = ModelSettings()
    summary_model: ModelSettings | None = None
    """The model that summarises. It has the keys of `[model]`; one left out is taken from there."""
    fallback_model: ModelSettings | None = None
    """Answers while `[model]` cannot. It has the same keys, and is absent by default."""
    budget: BudgetSettings = BudgetSettings()
    persona: PersonaSettings = PersonaSettings()
    voice: VoiceSettings = VoiceSettings()
    languages: dict[LanguageTag, LanguageSettings] = Field(default_factory=dict)
    turns: TurnSettings = TurnSettings()
    visits: VisitSettings = VisitSettings()
    expression: ExpressionSettings = ExpressionSettings()
    memory: MemorySettings = MemorySettings()
    attachments: AttachmentSettings = AttachmentSettings()
    tools: dict[Name, ToolSettings] = Field(default_factory=dict)
    hours: HourSettings = HourSettings()
    manners: MannerSettings = MannerSettings()
    web: WebSettings = WebSettings()
    mqtt: MqttSettings = MqttSettings()
    ros: RosSettings = RosSettings()
    records: RecordSettings = RecordSettings()
    study: StudySettings = StudySettings()
    wizard: WizardSettings = WizardSettings()
    phases: Phases = ()
    factors: dict[Name, dict[Name, Condition]] = Field(default_factory=dict)
    """Each level is written like a condition. They cross into conditions such as `warm+brief`."""
    conditions: dict[Name, Condition] = Field(default_factory=dict, validate_default=True)

    @field_validator("factors")
    @classmethod
    def _can_cross(
        cls, factors: dict[str, dict[str, Condition]]
    ) -> dict[str, dict[str, Condition]]:
        for factor, levels in factors.items():
            if len(levels) < 2:
                raise ValueError(f"{factor} needs two levels or more, as [factors.{factor}.LEVEL]")
            if any(CROSS in level for level in levels):
                raise ValueError(f"a level of {factor} has a {CROSS} in its name. Rename it")
        if math.prod(map(len, factors.values())) > _MAX_CELLS:
            raise ValueError(f"they cross into more than {_MAX_CELLS} conditions")
        cross(factors)
        return factors

    @field_validator("conditions")
    @classmethod
    def _with_crossed_factors(
        cls, written: dict[str, Condition], info: ValidationInfo
    ) -> dict[str, Condition]:
        if not info.data.keys() >= {"study", "phases", "factors"}:
            return written  # Their own mistakes are reported first.
        factors, within = info.data["factors"], info.data["study"].within
        if factors and written:
            raise ValueError("the factors make the conditions, so write one or the other")
        conditions = written or cross(factors)
        if within and not conditions:
            raise ValueError("there are none, so remove study.within, or add some")
        if isinstance(within, tuple) and (unknown := set(within) - set(factors)):
            raise ValueError(f"study.within names {min(unknown)!r}, which is not in [factors]")
        known = [phase.name for phase in info.data["phases"]]
        for name, condition in conditions.items():
            if known and (new := [p.name for p in condition.phases if p.name not in known]):
                raise ValueError(
                    f"{name} overrides a phase {new[0]!r}, but the phases are {', '.join(known)}. "
                    "Correct the name, or add it to [[phases]] with `skip = true`, and set "
                    "`skip = false` here"
                )
        return conditions

    @property
    def allowed_tools(self) -> tuple[str, ...] | None:
        """The names of the tools that the model may use, or None if it may use all."""
        return self.study.tools

    @property
    def all_files(self) -> tuple[str, ...]:
        """Every attachment that any condition or phase names, each once."""
        variants = (self, *map(self.for_condition, self.conditions))
        standing = (file for each in variants for file in each.attachments.files)
        in_phases = (file for each in variants for p in each.phases for file in p.attachments)
        return tuple(dict.fromkeys((*standing, *in_phases)))

    def levels_of(self, condition: str | None) -> dict[str, str]:
        """The condition's level of each factor."""
        return cells(self.factors).get(condition or "", {})

    def for_condition(self, name: str | None) -> Self:
        if name is None:
            return self
        return self.model_copy(update=self.conditions[name].applied_to(self))

    def mode_set_by(self, condition: str | None) -> Mode | None:
        return mode_set_in(self.conditions[condition].wizard) if condition else None

    def for_phase(self, phase: Phase) -> Self:
        study = phase.model_dump(include={"tools", "reprompt"}, exclude_none=True)
        return self.model_copy(
            update={
                "wizard": self.wizard.overridden_by(phase.wizard),
                "expression": self.expression.overridden_by(phase.expression),
                "turns": self.turns.overridden_by(phase.turn_taking),
                "study": self.study.model_copy(update=study),
            }
        )

    def phases_in(self, session: int) -> tuple[Phase, ...]:
        return tuple(p for p in self.phases if not p.skip and session in (p.sessions or [session]))

    def without_secrets(self) -> dict[str, Any]:
        """Plain data for a record. Keys are masked, and URLs lose their passwords and queries."""
        plain = self.model_dump(
            mode="json", exclude={"conditions", "factors", "summary_model", "fallback_model"}
        )
        for section in ("summary_model", "fallback_model"):
            if (overrides := getattr(self, section)) is not None:
                plain[section] = self.model.overridden_by(overrides).model_dump(mode="json")
        return {section: _masked(values) for section, values in plain.items()}


def _masked(value: Any) -> Any:
    match value:
        case dict():
            return {key: _masked(item) for key, item in value.items()}
        case list():
            return [_masked(item) for item in value]
        case str():
            return without_credentials(value)
        case _:
            return value
