from typing import Annotated

from pydantic import Field

from robot_controller.config.base import Seconds, Section, shaped

Colour = Annotated[str, shaped(r"#[0-9A-Fa-f]{6}", "a colour such as #00A040")]
Lines = Annotated[tuple[str, ...], Field(min_length=1)]


class LanguageSettings(Section):
    """A language's voice and fixed lines. A key left out keeps the built-in value."""

    voice: str | None = None
    """The voice to use for it."""
    greeting: str | None = None
    """Said when the model's own greeting is late."""
    fillers: Lines | None = None
    """Said when an answer is late."""
    trouble: str | None = None
    """Said when no answer could be had, and asking again may help."""
    out_of_order: str | None = None
    """Said when asking again will not help."""
    backchannels: Lines | None = None
    """Words such as "mm-hm", which do not interrupt the robot."""
    unfinished_words: Lines | None = None
    """Words that rarely end a turn, after which thinking ahead waits for a pause."""


class TurnSettings(Section):
    """Turn-taking."""

    end_silence: Annotated[float, Field(ge=0.1, le=10)] = 0.7
    """Seconds of silence that end a turn. The Remote API has its own, which cannot be set."""
    think_ahead: bool = True
    """Start replies from partial transcripts. It about doubles the prompt tokens."""
    interruptions: bool = False
    """Let visitors interrupt (Realtime API only). The robot may then hear itself."""
    min_gap: Annotated[float, Field(ge=0, le=60)] = 0.0
    """Hand no answer to the robot sooner than this many seconds after the end of speech."""


class VisitSettings(Section):
    """When an anonymous visit starts and ends."""

    greet: bool = True
    """Greet someone who comes near."""
    near: Annotated[float, Field(gt=0)] = 2.0
    """How near that is, in metres."""
    greeting_wait: Seconds = 2.5
    """Seconds to wait for the model's greeting before the fixed one is used."""
    leave_grace: Seconds = 5.0
    """Seconds with nobody in view or speaking that end a visit."""
    silence: Annotated[float, Field(gt=0)] = 90.0
    """Seconds without a word that end a visit."""


class ExpressionSettings(Section):
    """What the robot does besides speaking."""

    gaze: bool = True
    """Look at the speaker, and away while thinking."""
    gestures: bool = True
    """Let the model place gestures in its replies."""
    fillers: bool = True
    """Say something short when the answer is late."""
    filler_after: Seconds = 1.5
    """How late that is, in seconds from the end of the turn."""
    led: bool = True
    """Show the state on the LED."""
    listening_colour: Colour = "#00A040"
    """The LED while listening."""
    thinking_colour: Colour = "#C08000"
    """The LED while thinking."""
    speaking_colour: Colour = "#0050C0"
    """The LED while speaking."""
