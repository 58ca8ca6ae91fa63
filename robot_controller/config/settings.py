"""All sections together."""

from typing import Any, Self

from pydantic import Field

from robot_controller.config.attachments import AttachmentSettings
from robot_controller.config.base import LanguageTag, Name, Section, without_credentials
from robot_controller.config.camera import CameraSettings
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
from robot_controller.config.study import StudySettings, WizardSettings
from robot_controller.config.tools import ToolSettings
from robot_controller.config.voice import VoiceSettings
from robot_controller.config.web import WebSettings


class Condition(Section):
    """A study's condition. It holds any of these sections, and overrides the keys that it sets."""

    persona: PersonaSettings | None = None
    model: ModelSettings | None = None
    memory: MemorySettings | None = None
    voice: VoiceSettings | None = None
    expression: ExpressionSettings | None = None
    turns: TurnSettings | None = None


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
    conditions: dict[Name, Condition] = Field(default_factory=dict)

    def for_condition(self, name: str | None) -> Self:
        if name is None:
            return self
        condition = self.conditions[name]
        return self.model_copy(
            update={
                section: getattr(self, section).overridden_by(getattr(condition, section))
                for section in condition.model_fields_set
            }
        )

    def without_secrets(self) -> dict[str, Any]:
        """Plain data for a record. Keys are masked, and URLs lose their passwords and queries."""
        plain = self.model_dump(
            mode="json", exclude={"conditions", "summary_model", "fallback_model"}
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
