"""What visits share, and what each is set up with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from robot_controller.attachments.base import Document
from robot_controller.attachments.knowledge import Knowledge
from robot_controller.concurrency import Tasks
from robot_controller.config.settings import Settings
from robot_controller.desk.hours import Hours
from robot_controller.desk.manners import Manners
from robot_controller.dialogue.lifecycle import Lifecycle
from robot_controller.dialogue.playback import Playback
from robot_controller.dialogue.presence import Presence
from robot_controller.dialogue.responder import Responder, TextResponder
from robot_controller.dialogue.transcripts import Transcripts
from robot_controller.events import EventBus
from robot_controller.memory.persona import Persona
from robot_controller.memory.timeline import Timeline
from robot_controller.models.base import Model
from robot_controller.robots.base import Robot
from robot_controller.text.language import Language
from robot_controller.tools.base import Tools
from robot_controller.vision.base import Sight


@dataclass(frozen=True)
class Profile:
    """The settings of one condition, or of none, and what was built from them."""

    settings: Settings
    persona: Persona
    language: Language
    other_languages: Mapping[str, Language]
    model: Model
    summary_model: Model
    manners: Manners
    tools_for: Callable[[Settings], Tools]
    responder_for: Callable[[TextResponder, Timeline, "Services", Tasks], Responder]
    """Builds a visit's responder, on its text responder."""


@dataclass(frozen=True)
class Services:
    """The parts that outlive a visit, which it reads and calls."""

    robot: Robot
    sight: Sight
    bus: EventBus
    playback: Playback
    lifecycle: Lifecycle
    presence: Presence
    transcripts: Transcripts
    hours: Hours
    documents: Mapping[str, Document]
    """The files that the settings name, by source, as far as they have been read."""
    knowledge: Knowledge
    refresh: Callable[[], None]
    """Carries out whatever has become due, and publishes the status."""
