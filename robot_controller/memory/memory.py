"""One visit's memory: its timeline, with the parts that read and shorten it."""

from collections.abc import Sequence

from robot_controller.attachments.base import Document
from robot_controller.config.settings import Settings
from robot_controller.memory.entries import Attachment, Entry
from robot_controller.memory.limits import Limits
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.memory.prompt import Prompt, PromptBuilder
from robot_controller.memory.summariser import Summariser
from robot_controller.memory.timeline import OnChange, Timeline
from robot_controller.memory.topics import Topics
from robot_controller.models.base import Model
from robot_controller.vision.base import Blind, Keyframe

_HELD_UP_BEFORE = 2.0
"""People hold a thing up about this many seconds before they ask about it."""


class Memory:
    def __init__(
        self,
        settings: Settings,
        persona: Persona,
        summary_model: Model,
        *,
        visit: str | None = None,
        on_change: OnChange = lambda entry, replaced: None,
    ) -> None:
        self._strategy = settings.memory.strategy
        self._on_change = on_change
        self.timeline = Timeline(self._changed)
        self.topics = Topics(self.timeline)
        self.limits = Limits.of(settings.memory)
        one_size = settings.model.sees_ahead
        self.prompts = PromptBuilder(
            self.timeline, self.topics, persona, self.limits, one_size=one_size
        )
        self.summariser = Summariser(
            self.timeline,
            self.topics,
            settings.memory,
            summary_model,
            persona,
            visit,
            one_size=one_size,
        )

    def know(self, documents: Sequence[Document], at: float) -> None:
        """Add files that stay for the whole visit."""
        for document in documents:
            self.timeline.add(Attachment(document, at=at))

    @property
    def uses_vision(self) -> bool:
        return self._strategy != "none"

    def see(self, view: Keyframe | Blind) -> None:
        if isinstance(view, Blind):
            self.timeline.sighted = False
        elif self.uses_vision:
            self.timeline.add_frame(view, keep_older=self._strategy == "summarise")

    async def prompt(self, briefing: Briefing, pending: str = "", cue: str = "") -> Prompt:
        """`pending` is speech that is not yet on the timeline; `cue` is a note to end on."""
        return self.prompts.build(briefing, pending, cue)

    def open_turn(self, speech_began: float) -> None:
        if self.timeline.turn_started is None:
            self.timeline.turn_started = speech_began - _HELD_UP_BEFORE

    def end_turn(self) -> None:
        self.topics.next_turn()
        self.cancel_turn()

    def cancel_turn(self) -> None:
        """Close a turn that came to nothing, so that its frames can be summarised."""
        self.timeline.turn_started = None
        self.summariser.wake()

    def pause(self) -> None:
        """Cancel any summary in flight, and send nothing until `resume`."""
        self.summariser.pause()

    def resume(self) -> None:
        self.summariser.resume()

    def _changed(self, entry: Entry | None, replaced: tuple[int, ...]) -> None:
        self.summariser.wake()
        self._on_change(entry, replaced)
