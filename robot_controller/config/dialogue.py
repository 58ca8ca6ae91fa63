from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from robot_controller.config.base import Count, FilePath, LanguageTag, Seconds, Section, shaped

Colour = Annotated[str, shaped(r"#[0-9A-Fa-f]{6}", "a colour such as #00A040")]
Lines = Annotated[tuple[str, ...], Field(min_length=1)]


class PersonaSettings(Section):
    """Who the robot is. Rules about its sight, language and gestures are added to any persona."""

    text: str | None = None
    """Replaces the built-in persona."""
    file: FilePath | None = None
    """A text file that does the same."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.text is not None and self.file is not None:
            raise ValueError("should have `text` or `file`, not both")
        return self

    def overridden_by(self, other: Self | None) -> Self:
        return other if other is not None and other.model_fields_set else self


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


class MemorySettings(Section):
    """What the model is shown of the visit so far."""

    strategy: Literal["summarise", "latest", "none"] = "summarise"
    """Turn old frames into scene notes, keep only the latest frame, or show no frames."""
    summarise_at: Annotated[int, Field(ge=2)] = 3
    """Summarise when this many frames are held."""
    summarise_at_most: Count = 3
    """The most frames in one scene note."""
    max_pictures: Count = 6
    """The most pictures in one request, whatever happens to summaries."""
    text_budget: Annotated[int, Field(ge=200)] = 400
    """Tokens of dialogue and notes beyond which the oldest are summarised. The recap is extra."""
    document_budget: Annotated[int, Field(ge=500)] = 4000
    """Tokens of attachments in one request."""
    prompt_budget: Annotated[int, Field(ge=1000)] = 3500
    """The most tokens in a request, attachments aside, even while summaries fail."""
