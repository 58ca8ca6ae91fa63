from pydantic import Field

from robot_controller.config.base import Count, Name, Seconds, Section
from robot_controller.events import Mode


class StudySettings(Section):
    """Rules for participants' visits."""

    seed: int = 0
    """Decides the order in which conditions are assigned."""
    require_consent: bool = False
    """Start no visit, of anyone, until the operator records consent."""
    opening: str | None = None
    """Spoken verbatim at the start, in place of the greeting."""
    closing: str | None = None
    """Spoken verbatim at the end."""
    max_turns: Count | None = None
    """End the visit after this many of the participant's turns."""
    max_seconds: Seconds | None = None
    """End the visit after this long, once the turn in progress is over."""


class WizardSettings(Section):
    """Wizard of Oz."""

    mode: Mode = "automatic"
    """Replies are spoken as they come, after the operator's approval, or never."""
    lines: dict[Name, str] = Field(default_factory=dict)
    """Prepared lines by hotkey, such as `1 = "Please go on."`."""
    gestures: dict[Name, Name] = Field(default_factory=dict)
    """Gestures by hotkey, such as `n = "Nod"`."""
