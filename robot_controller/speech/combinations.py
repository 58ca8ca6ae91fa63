"""Refuses the settings that cannot work with a speech model."""

from robot_controller.config.settings import Settings
from robot_controller.errors import UsageError


def check(settings: Settings, condition: str | None) -> None:
    """Raise `UsageError`, naming the first setting that is in the way."""
    model, manners = settings.model, settings.manners
    unchecked = "its sound is played before its words are known"
    conflicts = {
        "[manners] blocked": manners.blocked and unchecked,
        "[manners] blocked_file": manners.blocked_file and unchecked,
        "[manners] moderation": manners.moderation and unchecked,
        f'[robot] api = "{settings.robot.api}"': settings.robot.api in ("remote", "console")
        and "only the robot's Realtime API streams sound both ways",
        '[model] provider = "embedded"': model.is_embedded and "it needs a server",
        "[model] temperature": model.temperature is not None and "its protocol has none",
    }
    for setting, reason in conflicts.items():
        if reason:
            where = f" of the condition {condition}" if condition else ""
            raise UsageError(
                f"{setting} cannot work with the speech model{where}, {model.name}: {reason}. "
                "Remove that setting, or name a text model."
            )
