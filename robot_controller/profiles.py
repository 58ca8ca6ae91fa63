"""Builds the models, persona and language of each condition."""

from functools import partial
from typing import Literal

from robot_controller.config.model import ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.desk.manners import Manners
from robot_controller.dialogue.services import Profile
from robot_controller.errors import UsageError
from robot_controller.events import EventBus
from robot_controller.memory.persona import Persona
from robot_controller.models.base import Model
from robot_controller.models.budget import Budget
from robot_controller.models.factory import open_model, supervise
from robot_controller.models.moderation import Moderator
from robot_controller.speech import combinations
from robot_controller.speech.responder import SpeechResponder
from robot_controller.text import identification
from robot_controller.text.language import Language
from robot_controller.tools.base import Tools
from robot_controller.tools.toolbox import Toolbox

_ROOM_FOR_A_TURN = 690


class Profiles:
    """Equal model settings share one model, and so its connections and its health."""

    def __init__(
        self,
        settings: Settings,
        bus: EventBus,
        budget: Budget,
        toolbox: Toolbox,
        own_model: Model | None = None,
    ) -> None:
        self._bus, self._budget, self._toolbox = bus, budget, toolbox
        self._own = own_model and supervise(own_model, type(own_model).__name__, budget, bus)
        self._opened: list[tuple[object, Model]] = []
        self.moderator = Moderator(settings.model, bus) if settings.manners.moderation else None
        self._manners = Manners(settings.manners, self.moderator.allows if self.moderator else None)
        if settings.visits.languages:
            identification.prepare()
        self.by_condition = {
            name: self._profile(name, settings) for name in (None, *settings.conditions)
        }

    @property
    def models(self) -> list[Model]:
        return [*filter(None, [self._own]), *(model for _, model in self._opened)]

    def _profile(self, condition: str | None, base: Settings) -> Profile:
        settings = base.for_condition(condition)
        if settings.model.speech:
            combinations.check(settings, condition)
        fallback = base.fallback_model and base.model.overridden_by(base.fallback_model)
        model = self._own if settings.model.model_dump() == base.model.model_dump() else None
        tools = self._tools_for(settings)  # refuses a name that no tool has
        has_tools = tools.specs() or (settings.tools and settings.allowed_tools != ())
        if has_tools and settings.model.is_embedded and model is None:
            raise UsageError(
                "The embedded model cannot call tools. Remove the tools, or name a model server."
            )
        model = model or self._open(settings.model, fallback, "model")
        summarises = base.summary_model and base.model.overridden_by(base.summary_model)
        summary_model = model
        if summarises and summarises.model_dump() != settings.model.model_dump():
            summary_model = self._open(summarises, None, "summary_model")
        persona = Persona(settings.persona, tiny=settings.model.is_tiny)
        if (needed := persona.tokens + _ROOM_FOR_A_TURN) > settings.memory.prompt_budget:
            raise UsageError(
                "The persona leaves no room for the conversation. "
                f"Shorten it, or raise memory.prompt_budget to {needed} or more."
            )
        return Profile(
            settings,
            persona,
            Language.load(settings.voice.language, settings),
            {tag: Language.load(tag, settings) for tag in settings.visits.languages},
            model,
            summary_model,
            self._manners,
            self._tools_for,
            partial(SpeechResponder, model) if settings.model.speech else lambda text, *_: text,
        )

    def _tools_for(self, settings: Settings) -> Tools:
        return self._toolbox.only(settings.allowed_tools)

    def _open(
        self,
        settings: ModelSettings,
        fallback: ModelSettings | None,
        component: Literal["model", "summary_model"],
    ) -> Model:
        key = (settings.model_dump(), component)
        for known, model in self._opened:
            if known == key:
                return model
        model = open_model(settings, fallback, self._budget, self._bus, component=component)
        self._opened.append((key, model))
        return model
