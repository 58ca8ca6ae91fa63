from typing import Self

from robot_controller.config.base import LanguageTag, Section


class VoiceSettings(Section):
    """How the robot sounds and looks."""

    language: LanguageTag = "en-US"
    """Sets recognition, voice, sentence rules, fillers and fixed lines together."""
    name: str | None = None
    """The voice for that language. By default, one of the robot's that speaks it."""
    face: str | None = None
    """A face such as `adult - Alex`. By default the face is left alone."""

    def overridden_by(self, other: Self | None) -> Self:
        """A voice speaks one language, so it does not carry over to another."""
        merged = super().overridden_by(other)
        if other is not None and merged.language != self.language:
            return merged.model_copy(update={"name": other.name})
        return merged
