from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from robot_controller.config.base import (
    Count,
    FilePath,
    FromFolder,
    Name,
    Seconds,
    Section,
    shaped,
)
from robot_controller.config.dialogue import ExpressionSettings, TurnSettings
from robot_controller.events import Mode

Words = Annotated[str, shaped(r"(?s).*\S.*", "some words")]
Tally = Annotated[int, Field(ge=0)]


class StudySettings(Section):
    """Rules for participants' visits."""

    seed: int = 0
    """Decides the order in which conditions are assigned."""
    require_consent: bool = False
    """Start no visit, of anyone, until the operator records consent."""
    participants: FilePath | None = None
    """A CSV file with a `participant` column. The others are variables, or name a condition."""
    within: bool | tuple[Name, ...] = False
    """Give each participant every condition, one a session. A list does so for these factors."""
    opening: str | None = None
    """Spoken verbatim at the start, in place of the greeting."""
    closing: str | None = None
    """Spoken verbatim at the end."""
    prompt: Words | None = None
    """An instruction for the model that holds throughout. Those of crossed factors add up."""
    max_turns: Count | None = None
    """End the visit after this many of the participant's turns."""
    max_seconds: Seconds | None = None
    """End the visit after this long, once the participant has had their turn."""
    reprompt: bool = True
    """Ask once more when a question goes unanswered, in anyone's visit."""
    tools: tuple[Name, ...] | None = None
    """The only tools that the model may use, in anyone's visit. By default it may use all."""
    remember: bool = False
    """Tell the model what a participant said and showed in their earlier sessions."""
    remember_tokens: Annotated[int, Field(ge=200)] = 3000
    """The most tokens that this may take in a prompt."""

    @field_validator("within", mode="before")
    @classmethod
    def _is_a_truth_or_names(cls, value: Any) -> Any:
        """Left to itself, pydantic complains once for each of the two types."""
        if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
            return value
        if str(value).lower() not in ("true", "false"):
            raise ValueError('should be true, false or a list of factors, such as ["voice"]')
        return value


class WizardSettings(Section):
    """Wizard of Oz."""

    mode: Mode = "automatic"
    """Replies are spoken as they come, after the operator's approval, or never."""
    lines: dict[Name, str] = Field(default_factory=dict)
    """Prepared lines by hotkey, such as `1 = "Please go on."`."""
    gestures: dict[Name, Name] = Field(default_factory=dict)
    """Gestures by hotkey, such as `n = "Nod"`."""


class Question(Section):
    """One of a phase's questions."""

    ask: Words
    """Spoken verbatim."""
    follow_ups: Tally | None = None
    """Takes the place of the phase's limit."""


def _as_question(value: Any) -> Any:
    return {"ask": value} if isinstance(value, str) else value


class Phase(Section):
    """A part of a participant's visit. It ends at its first limit, or on the `next` command."""

    name: Name
    """Names it in the console, in exports and in a condition's overrides."""
    say: Words | None = None
    """Spoken verbatim as it begins."""
    prompt: Words | None = None
    """An instruction for the model while it lasts."""
    attachments: tuple[Annotated[str, FromFolder(lambda value, _: "://" not in value)], ...] = ()
    """Paths or URLs of files that the robot is shown as it begins."""
    questions: tuple[Annotated[Question, BeforeValidator(_as_question)], ...] = ()
    """Asked verbatim and in order. Each is text, or `{ ask = "…", follow_ups = 2 }`."""
    follow_ups: Tally = 0
    """The most questions of its own that the model may add to each."""
    turns: Tally | None = None
    """End it after this many of the participant's turns. With 0, it only says its line."""
    seconds: Annotated[float, Field(gt=0)] | None = None
    """End it after this long, once the participant has had their turn."""
    until: Words | None = None
    """End it, or each of its questions, once the model judges this to be so."""
    sessions: tuple[Count, ...] = ()
    """Run it only in these sessions, such as `[2, 3]`. By default it runs in all."""
    skip: bool = False
    """Leave it out, unless a condition says otherwise."""
    wizard: WizardSettings | None = None
    """Sets `wizard.mode` while it lasts."""
    expression: ExpressionSettings | None = None
    """Overrides keys of `[expression]` while it lasts."""
    turn_taking: TurnSettings | None = None
    """Overrides keys of `[turns]` while it lasts."""
    tools: tuple[Name, ...] | None = None
    """Takes the place of `[study] tools` while it lasts."""
    reprompt: bool | None = None
    """Takes the place of `[study] reprompt` while it lasts."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.turns == 0 and self.questions:
            raise ValueError("has questions, so its `turns` cannot be 0")
        if self.wizard and self.wizard.model_fields_set - {"mode"}:
            raise ValueError("can set the wizard's mode, but not the hotkeys")
        return self

    def overridden_by(self, other: Self | None) -> Self:
        """The sections within it are overridden key by key as well."""
        if other is None:
            return self
        nested = {
            key: own.overridden_by(getattr(other, key))
            for key in other.model_fields_set
            if isinstance(own := getattr(self, key), Section)
        }
        return super().overridden_by(other).model_copy(update=nested)

    def follow_ups_to(self, question: Question) -> int:
        return self.follow_ups if question.follow_ups is None else question.follow_ups


def with_distinct_names(phases: tuple[Phase, ...]) -> tuple[Phase, ...]:
    seen = set()
    for phase in phases:
        if phase.name in seen:
            raise ValueError(f"has two that are named {phase.name!r}. Rename one")
        seen.add(phase.name)
    return phases


def mode_set_in(wizard: WizardSettings | None) -> Mode | None:
    """The mode, if it is written there and is not just the default."""
    return wizard.mode if wizard and "mode" in wizard.model_fields_set else None
