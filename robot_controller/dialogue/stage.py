"""What visits share, and what each is set up with."""

import itertools
from dataclasses import dataclass, field

from robot_controller.attachments.base import Document
from robot_controller.config.settings import Settings
from robot_controller.dialogue.speaker import Speaker
from robot_controller.events import EventBus, Mode
from robot_controller.memory.persona import Persona
from robot_controller.models.base import Model
from robot_controller.robots.base import Abilities, Robot
from robot_controller.text.language import Language
from robot_controller.vision.base import Sight


@dataclass(frozen=True)
class Profile:
    """The settings of one condition, or of none, and what was built from them."""

    condition: str | None
    settings: Settings
    persona: Persona
    language: Language
    model: Model
    summary_model: Model


@dataclass
class Stage:
    """It outlives visits, so it holds nothing that a visitor said or showed."""

    robot: Robot
    sight: Sight
    bus: EventBus
    mode: Mode
    abilities: Abilities = field(default_factory=Abilities)
    documents: dict[int, Document] = field(default_factory=dict)
    """The files that every visit knows, by their place in the settings."""
    steering: str | None = None
    keep_steering: bool = False

    def __post_init__(self) -> None:
        self.speaker = Speaker(self.robot)
        self.filler_count = itertools.count()

    def spend_steering(self, used: str | None) -> None:
        if used == self.steering and not self.keep_steering:
            self.steering = None
