"""What the robot has to say, as sentences that may still be coming."""

import asyncio
from collections import deque
from collections.abc import Callable, Collection

from robot_controller.audio.clip import Clip
from robot_controller.concurrency import now
from robot_controller.dialogue.turn import Halt
from robot_controller.memory.entries import ToolUse
from robot_controller.memory.persona import Briefing
from robot_controller.memory.prompt import Prompt
from robot_controller.models.base import Finished, ModelError
from robot_controller.text.actions import Action
from robot_controller.text.language import Language
from robot_controller.text.sentences import Sentence, SpeechText


class Take:
    """Speech that a model makes as sound. It stands in a script as one sentence, and grows."""

    gesture = None

    def __init__(self) -> None:
        self.clip = Clip()
        self.captions: deque[tuple[int, Sentence]] = deque()
        """Its real sentences, each with the place of its first word."""

    @property
    def text(self) -> str:
        return " ".join(self.clip.text.split())


class Script:
    """A list of sentences that grows until it is closed."""

    def __init__(self) -> None:
        self.sentences: list[Sentence | Take] = []
        self.closed = asyncio.Event()
        self._changed = asyncio.Event()

    @classmethod
    def verbatim(cls, text: str, language: Language, gestures: Collection[str]) -> "Script":
        """A person's words are not cleaned up like a model's, but may hold gestures."""
        script = Script()
        script.sentences = [Sentence(" ".join(text.split()))]
        if any(f"[{name}]" in text for name in gestures):
            speech = SpeechText(language.sentence_rules, gestures)
            script.sentences = [*speech.feed(text), *speech.finish()]
        script.close()
        return script

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences).strip()

    def add(self, sentence: Sentence | Take) -> None:
        self.sentences.append(sentence)
        self._changed.set()

    def close(self) -> None:
        self.closed.set()
        self._changed.set()

    async def reaches(self, index: int) -> bool:
        """Wait for that sentence. False if it ends before it. Cancelling is safe."""
        while index >= len(self.sentences) and not self.closed.is_set():
            self._changed.clear()
            await self._changed.wait()
        return index < len(self.sentences)


class Reply(Script):
    """One reply from the model, with how it came about. A `Responder` fills it in."""

    def __init__(
        self,
        briefing: Briefing,
        language: Language,
        pending: str = "",
        cue: str = "",
        on_news: Callable[["Reply", Halt | None], None] = lambda reply, halt: None,
    ) -> None:
        """`on_news` is told of its first sentence and, with a `Halt`, each time that it stops."""
        super().__init__()
        self.briefing, self.language, self.pending, self.cue = briefing, language, pending, cue
        self._on_news = on_news
        self._leave: asyncio.Future[float] | None = None
        self.wanted = asyncio.Event()
        """Set once it is no longer a draft."""
        self.generated = ""
        self.wishes: set[Action] = set()
        self.looked_up: list[ToolUse] = []
        """What read-only tools gave, which is remembered only if the turn is taken."""
        self.using_tools = False
        self.prompt: Prompt | None = None
        self.finished: Finished | None = None
        self.error: ModelError | None = None
        self.requests = 0
        self.requested_at: float | None = None
        self.first_token_at: float | None = None
        self.first_sentence_at: float | None = None

    @property
    def apology(self) -> str | None:
        """What to say in its place, if it failed before its first sentence."""
        if self.sentences or self.error is None:
            return None
        if self.error.fault in ("misconfigured", "over_budget"):
            return self.language.out_of_order
        return (
            self.language.change_subject if self.error.fault == "refused" else self.language.trouble
        )

    def add(self, sentence: Sentence | Take) -> None:
        super().add(sentence)
        if self.first_sentence_at is None:
            self.first_sentence_at = now()
            self._on_news(self, None)

    def finish(self) -> None:
        self.close()
        self._on_news(self, Halt(self.apology or self.text, wishes=frozenset(self.wishes)))

    async def ask_leave(self, calls: tuple[str, ...], *, read_only: bool) -> float:
        """Wait until these tools may run. Returns the turn's place on the timeline."""
        self._leave = asyncio.get_running_loop().create_future()
        self._on_news(self, Halt(self.text, calls, read_only))
        return await self._leave

    def give_leave(self, at: float) -> None:
        if self._leave and not self._leave.done():
            self._leave.set_result(at)
