"""Builds the models, persona and language of each condition."""

from typing import Literal

from robot_controller.config.model import ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.dialogue.stage import Profile
from robot_controller.errors import UsageError
from robot_controller.events import EventBus
from robot_controller.memory.persona import Persona
from robot_controller.models.base import Model
from robot_controller.models.budget import Budget
from robot_controller.models.factory import open_model, supervise
from robot_controller.text.language import Language

_ROOM_FOR_A_TURN = 700


class Profiles:
    """Equal model settings share one model, and so its connections and its health."""

    def __init__(self, settings: Settings, bus: EventBus, own_model: Model | None = None) -> None:
        self._bus = bus
        self._budget = Budget(settings.budget)
        self._opened: list[tuple[ModelSettings, Model]] = []
        if own_model is not None:
            supervised = supervise(own_model, type(own_model).__name__, self._budget, bus)
            self._opened.append((settings.model, supervised))
        self.by_condition = {
            name: self._profile(name, settings) for name in (None, *settings.conditions)
        }

    @property
    def models(self) -> list[Model]:
        return [model for _, model in self._opened]

    def _profile(self, condition: str | None, base: Settings) -> Profile:
        settings = base.for_condition(condition)
        fallback = base.fallback_model and base.model.overridden_by(base.fallback_model)
        model = self._open(settings.model, fallback, "model")
        summary_model = model
        if base.summary_model is not None:
            summary_model = self._open(
                base.model.overridden_by(base.summary_model), None, "summary_model"
            )
        persona = Persona(settings.persona, tiny=settings.model.is_tiny)
        if (needed := persona.tokens + _ROOM_FOR_A_TURN) > settings.memory.prompt_budget:
            raise UsageError(
                "The persona leaves no room for the conversation. "
                f"Shorten it, or raise memory.prompt_budget to {needed} or more."
            )
        return Profile(
            condition,
            settings,
            persona,
            Language.load(settings.voice.language, settings),
            model,
            summary_model,
        )

    def _open(
        self,
        settings: ModelSettings,
        fallback: ModelSettings | None,
        component: Literal["model", "summary_model"],
    ) -> Model:
        for known, model in self._opened:
            if known.model_dump() == settings.model_dump():
                return model
        model = open_model(settings, fallback, self._budget, self._bus, component=component)
        self._opened.append((settings, model))
        return model
