from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from robot_controller.config.base import Count, FilePath, Section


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
