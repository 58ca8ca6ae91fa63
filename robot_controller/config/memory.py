from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from robot_controller.config.base import Count, FilePath, Section

_TEXT_BUDGET = 6000


class PersonaSettings(Section):
    """Who the robot is. Rules about its sight, language and gestures are added to any persona."""

    text: str | None = None
    """Replaces the built-in persona."""
    file: FilePath | None = None
    """A text file that does the same."""
    guide: bool = True
    """Add a page of advice on spoken conversation, which also lets servers cache the prompt."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.text is not None and self.file is not None:
            raise ValueError("should have `text` or `file`, not both")
        return self

    def overridden_by(self, other: Self | None) -> Self:
        """A condition's `text` or `file` replaces both."""
        if other is None:
            return self
        has_words = other.text is not None or other.file is not None
        base = self.model_copy(update={"text": None, "file": None}) if has_words else self
        return Section.overridden_by(base, other)


class MemorySettings(Section):
    """What the model is shown of the visit so far."""

    strategy: Literal["summarise", "latest", "none"] = "summarise"
    """Turn old frames into scene notes, keep only the latest frame, or show no frames."""
    summarise_at: Annotated[int, Field(ge=2)] = 5
    """Summarise when this many frames are held."""
    summarise_at_most: Count = 3
    """The most frames in one scene note."""
    summarise_together: bool = True
    """Turn all old frames into notes at once, which spares the cache, or only the oldest run."""
    max_pictures: Count = 6
    """The most pictures in one request, whatever happens to summaries."""
    text_budget: Annotated[int, Field(ge=200)] = _TEXT_BUDGET
    """Tokens of dialogue and scene notes kept verbatim, if they fit. 400 for the embedded model."""
    document_budget: Annotated[int, Field(ge=500)] = 4000
    """Tokens of attachments in one request."""
    prompt_budget: Annotated[int, Field(ge=1000)] = 2 * _TEXT_BUDGET
    """The most tokens in a request, attachments aside. Unless set, it grows with `text_budget`."""

    @model_validator(mode="before")
    @classmethod
    def _make_room_for_the_text(cls, values: Any) -> Any:
        text = str(values.get("text_budget")) if isinstance(values, dict) else ""
        if text.isdecimal() and int(text) > _TEXT_BUDGET:
            return {"prompt_budget": 2 * int(text)} | values
        return values
