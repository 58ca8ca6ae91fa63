"""The things that turn-taking deals in, and the actions that it asks for."""

from dataclasses import dataclass, field
from typing import Literal

from robot_controller.config.dialogue import TurnSettings
from robot_controller.events import Decision, Mode, Position, TurnKind
from robot_controller.text.language import Language


@dataclass(frozen=True)
class Rules:
    """What turn-taking must know of the world around it."""

    settings: TurnSettings
    language: Language
    mode: Mode = "automatic"
    paused: bool = False
    interruptible: bool = False
    reprompts: bool = False
    unheard_speech: bool = False
    """Speech could be under way that the robot has yet to report."""
    stranger_speaking: bool = False
    """The last visitor is still in mid-sentence, and talking over them would hide its end."""


@dataclass(frozen=True)
class Words:
    """A finished stretch of the visitor's speech, which is already on the timeline."""

    text: str
    began: float | None
    """None if it was typed."""
    ended: float
    entry: int = 0
    speaker: str | None = None
    wants_answer: bool = True
    position: Position | None = None


@dataclass(frozen=True)
class Halt:
    """How far a reply has come: to its end or, with `calls`, to tools that wait for leave."""

    text: str
    calls: tuple[str, ...] = ()
    read_only: bool = False
    wishes: frozenset[str] = frozenset()


@dataclass(eq=False)
class Thought:
    """One reply that was asked of the model. Until a turn takes it up, it is a draft."""

    about: str = ""
    pending: str = ""
    """The end of `about`, which is not yet on the timeline."""
    cue: str = ""
    halt: Halt | None = None


@dataclass(eq=False)
class Turn:
    """One turn of the robot, with the words that it responds to. Only `TurnTaking` writes it."""

    kind: TurnKind
    asked_at: float
    text: str | None = None
    """Words to speak in place of a reply."""
    cue: str = ""
    optional: bool = False
    """It is dropped if the visitor speaks first."""
    say_id: str | None = None
    position: Position | None = None
    words: list[Words] = field(default_factory=list)
    thought: Thought | None = None
    stage: Literal["thinking", "approval", "playing", "stopping"] = "thinking"
    committed_at: float | None = None
    """From then on it cannot be withdrawn, and later words belong to a later turn."""
    sounded: bool = False
    follows_on: bool = False
    """It comes straight after the robot's last, so there is nothing to hear between them."""
    proposal: int | None = None
    decision: Decision | None = None

    @property
    def heard(self) -> str:
        return " ".join(words.text for words in self.words)

    @property
    def is_repeat(self) -> bool:
        """Whether it answers a request to hear the protocol's question again."""
        return self.cue == "repeat"

    @property
    def takes_late_words(self) -> bool:
        return self.committed_at is not None and self.kind != "line"

    @property
    def asks_protocols_question(self) -> bool:
        """It may be worded as a request."""
        return self.kind == "line" and bool(self.position and self.position.question)

    @property
    def is_chosen(self) -> bool:
        """Whether a person chose what it says, as an operator or by writing the protocol."""
        return self.kind in ("line", "operator") or self.decision in ("accepted", "edited")


@dataclass(frozen=True)
class Think:
    """Start the reply, or let a draft know that it is now the answer."""

    thought: Thought
    draft: bool


@dataclass(frozen=True)
class Drop:
    """The reply is no longer needed."""

    thought: Thought


@dataclass(frozen=True)
class UseTools:
    """Let the reply run the tools that it halted at."""

    thought: Thought
    at: float


@dataclass(frozen=True)
class Propose:
    """Show the reply to the operator."""

    proposal: int
    halt: Halt


@dataclass(frozen=True)
class Speak:
    """Play the turn, and call `finished` however that ends."""

    turn: Turn


@dataclass(frozen=True)
class Hush:
    """Stop the turn that is playing."""


@dataclass(frozen=True)
class Report:
    """The turn is over, whether or not it made a sound."""

    turn: Turn


Action = Think | Drop | UseTools | Propose | Speak | Hush | Report
