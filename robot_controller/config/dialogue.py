from typing import Annotated

from pydantic import Field

from robot_controller.config.base import LanguageTag, Seconds, Section, shaped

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
    pardon: str | None = None
    """Said when someone spoke and no words were recognised."""
    holding: str | None = None
    """Said while a slow tool works."""
    change_subject: str | None = None
    """Said in place of an answer that was refused or blocked."""
    farewell: str | None = None
    """Said when an anonymous visit reaches its time limit."""
    goodbyes: Lines | None = None
    """Phrases with which a visitor takes their leave."""
    repeat_requests: Lines | None = None
    """Phrases with which a participant asks to hear a protocol's question again."""
    backchannels: Lines | None = None
    """Words such as "mm-hm", which do not interrupt the robot."""
    unfinished_words: Lines | None = None
    """Words that cannot end a turn, after which the robot waits for more."""


class TurnSettings(Section):
    """Turn-taking."""

    end_silence: Annotated[float, Field(ge=0.1, le=10)] = 0.5
    """Seconds of silence that end a turn. The Remote API has its own, which cannot be set."""
    patience: Annotated[float, Field(ge=0, le=30)] = 2.5
    """Seconds to wait instead after words that cannot end a turn, such as "my" or "because"."""
    reprompt_after: Annotated[float, Field(ge=1)] = 8.0
    """Seconds after which an unanswered question is asked once more."""
    think_ahead: bool = True
    """Start replies from partial transcripts. Most of their tokens are cached ones."""
    interruptions: bool = False
    """Let visitors interrupt (Realtime API only). The robot may then hear itself."""
    min_gap: Annotated[float, Field(ge=0, le=60)] = 0.0
    """Hand no answer to the robot sooner than this many seconds after the end of speech."""


class VisitSettings(Section):
    """When an anonymous visit starts and ends, and whom the robot listens to."""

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
    longest: Annotated[float, Field(gt=0)] = 3600.0
    """Seconds after which the robot says goodbye."""
    remarks: bool = False
    """Let the robot speak first when something new is held up in silence."""
    remark_interval: Seconds = 30.0
    """The fewest seconds between two looks of that kind."""
    names: tuple[str, ...] = ("Furhat", "robot")
    """Speech with one of these in it is meant for the robot, wherever it comes from."""
    languages: tuple[LanguageTag, ...] = ()
    """Listen for these besides `[voice] language`, and follow the visitor into them."""
    phrases: tuple[str, ...] = ()
    """Local names that the recogniser should expect (Realtime API only)."""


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
