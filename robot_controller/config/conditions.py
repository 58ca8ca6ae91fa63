"""A study's conditions, and how factors cross to make them."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ValidationInfo, field_validator

from robot_controller.config.attachments import AttachmentSettings
from robot_controller.config.base import Name, Section
from robot_controller.config.dialogue import ExpressionSettings, TurnSettings
from robot_controller.config.memory import MemorySettings, PersonaSettings
from robot_controller.config.model import ModelSettings
from robot_controller.config.study import Phase, StudySettings, WizardSettings, with_distinct_names
from robot_controller.config.voice import VoiceSettings

CROSS = "+"
"""Joins the levels in the name of a condition that factors make."""
Phases = Annotated[tuple[Phase, ...], AfterValidator(with_distinct_names)]

_FOR_THE_WHOLE_STUDY = {"seed", "require_consent", "participants", "within"}


class Condition(Section):
    """A study's condition. It holds any of these sections, and overrides the keys that it sets."""

    persona: PersonaSettings | None = None
    model: ModelSettings | None = None
    memory: MemorySettings | None = None
    voice: VoiceSettings | None = None
    expression: ExpressionSettings | None = None
    turns: TurnSettings | None = None
    study: StudySettings | None = None
    wizard: WizardSettings | None = None
    attachments: AttachmentSettings | None = None
    phases: Phases = ()

    @field_validator("study", "attachments")
    @classmethod
    def _can_differ(cls, section: Section | None, info: ValidationInfo) -> Section | None:
        given = section.model_fields_set if section else set()
        fixed = given & _FOR_THE_WHOLE_STUDY if info.field_name == "study" else given - {"files"}
        if fixed:
            raise ValueError(
                f"`{min(fixed)}` is the same in every condition. Move it to [{info.field_name}]"
            )
        return section

    def applied_to(self, base: BaseModel) -> dict[str, Any]:
        """The sections of `base` that this changes, as they become."""
        changed: dict[str, Any] = {}
        for name in self.model_fields_set:
            below, own = getattr(base, name), getattr(self, name)
            if name == "phases":
                changed[name] = _merged_by_name(below, own)
            else:
                changed[name] = own if below is None else below.overridden_by(own)
        return changed

    def crossed_with(self, other: Self) -> Self:
        """Raises `ValueError` if both set one key, since a factor would then have no effect."""
        if shared := set(keys_set_by(self)) & set(keys_set_by(other)) - {"study.prompt"}:
            hint = "Give each its own `study.prompt`" if "persona" in shared else "Set it in one"
            raise ValueError(f"two factors both set {min(shared)}. {hint}")
        changed = other.applied_to(self)
        if self.study and self.study.prompt and other.study and other.study.prompt:
            both = f"{self.study.prompt}\n{other.study.prompt}"
            changed["study"] = changed["study"].model_copy(update={"prompt": both})
        return self.model_copy(update=changed)


Factors = Mapping[Name, Mapping[Name, Condition]]


def cells(factors: Factors) -> dict[str, dict[str, str]]:
    """Each condition that the factors make, with its level of each factor."""
    return {
        CROSS.join(levels): dict(zip(factors, levels, strict=True))
        for levels in itertools.product(*factors.values())
        if levels
    }


def cross(factors: Factors) -> dict[str, Condition]:
    conditions = {}
    for name, levels in cells(factors).items():
        conditions[name] = Condition()
        for factor, level in levels.items():
            conditions[name] = conditions[name].crossed_with(factors[factor][level])
    return conditions


def _merged_by_name(below: tuple[Phase, ...], top: tuple[Phase, ...]) -> tuple[Phase, ...]:
    merged = {phase.name: phase for phase in below}
    for phase in top:
        merged[phase.name] = merged.get(phase.name, phase).overridden_by(phase)
    return tuple(merged.values())


def keys_set_by(section: Section) -> Iterator[str]:
    for key in section.model_fields_set - ({"name"} if isinstance(section, Phase) else set()):
        value = getattr(section, key)
        if key == "phases":
            yield from (f"{inner} of phase {p.name!r}" for p in value for inner in keys_set_by(p))
        elif isinstance(value, Section) and key != "persona":
            yield from (f"{key}.{inner}" for inner in keys_set_by(value))
        else:
            yield key
