"""Gathers what the model must know of the present, as a reply is asked for."""

from collections.abc import Sequence

from robot_controller.concurrency import now
from robot_controller.config.settings import Settings
from robot_controller.desk.hours import local_time
from robot_controller.dialogue.services import Services
from robot_controller.memory.persona import Briefing
from robot_controller.text.actions import Action
from robot_controller.text.language import Language

_LASTING_GESTURES = {"CloseEyes"}
"""Not for the model, which would not think to undo them."""


def brief(
    services: Services,
    settings: Settings,
    language: Language,
    wishes: Sequence[Action],
    background: str,
    guidance: Sequence[str],
) -> Briefing:
    instructions = services.lifecycle.instructions
    gestures = services.playback.abilities.gestures - _LASTING_GESTURES
    situation = (
        *services.hours.describe(local_time()),
        services.presence.describe(),
        *instructions.readings(now()),
        *guidance,
    )
    return Briefing(
        language.name,
        gestures if settings.expression.gestures else (),
        instructions.steering,
        wishes,
        background,
        tuple(filter(None, situation)),
    )
