"""What the models that are built from settings have in common."""

from robot_controller.config.model import ModelSettings
from robot_controller.events import EventBus, Notice
from robot_controller.models.base import Model, ModelWrapper


class BuiltInModel(Model):
    """It makes one attempt at a request, with no deadline, and answers only while `run` runs."""

    def __init__(self, settings: ModelSettings, bus: EventBus) -> None:
        self.settings, self.bus = settings, bus
        self._told: set[str] = set()

    async def check(self) -> None:
        """Raise `ModelError` for a wrong key, address or model, before a visitor finds it."""

    def tell(self, text: str) -> None:
        """Give the operator a notice, once."""
        if text not in self._told:
            self._told.add(text)
            self.bus.publish(Notice(text))


def built_in_core(model: Model) -> BuiltInModel | None:
    """The built-in model inside any wrappers, if there is one."""
    while isinstance(model, ModelWrapper):
        model = model.inner
    return model if isinstance(model, BuiltInModel) else None
