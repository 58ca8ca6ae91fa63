"""One visit's memory: its timeline, with the parts that read and shorten it."""

from collections.abc import Sequence

import regex

from robot_controller.attachments.base import Document
from robot_controller.attachments.knowledge import Knowledge
from robot_controller.attachments.search import Search
from robot_controller.config.settings import Settings
from robot_controller.content import Part
from robot_controller.memory.entries import Attachment, Entry
from robot_controller.memory.limits import Limits
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.memory.prompt import Prompt, PromptBuilder
from robot_controller.memory.summariser import Summariser
from robot_controller.memory.timeline import OnChange, Timeline
from robot_controller.memory.topics import Topics
from robot_controller.models.base import Capacity, Model
from robot_controller.text.actions import Wish
from robot_controller.vision.base import Blind, Keyframe, Sight

_HELD_UP_BEFORE = 2.0
"""People hold a thing up about this many seconds before they ask about it."""


class Memory:
    """What a visit has heard, said and seen, and the prompts that are built from it."""

    def __init__(
        self,
        settings: Settings,
        persona: Persona,
        summary_model: Model,
        *,
        model: Model | None = None,
        knowledge: Knowledge | None = None,
        visit: str | None = None,
        on_change: OnChange = lambda entry, replaced: None,
    ) -> None:
        """Prompts are kept within the capacity of `model`, which is the one that replies."""
        self._settings = settings
        self._persona = persona
        self._on_change = on_change
        self.timeline = Timeline(self._changed)
        self.topics = Topics(self.timeline)
        self.search = Search(knowledge)
        self.limits = Limits(settings.memory, model.capacity if model else Capacity)
        self.prompts = PromptBuilder(
            self.timeline, self.topics, persona, self.limits, one_size=settings.model.sees_ahead
        )
        self.summariser = Summariser(
            self.timeline,
            self.topics,
            settings,
            summary_model,
            persona,
            visit,
            reply_room=self.prompts.room,
            on_sight=(lambda note: on_change(note, ())) if settings.study.remember else None,
        )

    def know(self, documents: Sequence[Document], at: float) -> None:
        """Add files that stay for the whole visit."""
        for document in documents:
            self.timeline.add(Attachment(document, at=at))

    @property
    def uses_vision(self) -> bool:
        return self._settings.memory.strategy != "none" and self.limits.room().pictures > 0

    def see(self, view: Keyframe | Blind) -> None:
        if isinstance(view, Blind):
            self.timeline.sighted = False
        elif self.uses_vision:
            if view.reason == "change":
                self.topics.look_away()
            self.timeline.add_frame(view, keep_older=self._settings.memory.strategy == "summarise")

    async def prompt(
        self, briefing: Briefing, pending: str = "", cue: str = "", *, extra: Sequence[Part] = ()
    ) -> Prompt:
        """`pending` is speech that is not yet on the timeline. `cue` and `extra` come last."""
        documents = [entry.document for entry in self.timeline.all(Attachment)]
        asked, room = self.prompts.asked(pending), self.prompts.room()
        found = await self.search.find(documents, asked, room.document_tokens)
        return self.prompts.build(briefing, pending, cue, extra, found)

    async def second_look(
        self, wish: Wish, sight: Sight | None, prompt: Prompt
    ) -> tuple[Part, ...]:
        """The pictures that a reply to `prompt` asked for, with a note."""
        wording = self._persona.wording
        if wish.action == "closer":
            found = [await sight.closer(view, wish.argument) for view in prompt.views if sight]
            crops = [crop for crop in found if crop]
            return (*crops, wording["closer" if crops else "no_closer"])
        number = regex.search(r"[0-9]{1,9}", wish.argument)
        if number and (pictures := self.timeline.album.pictures(int(number[0]))):
            return (*pictures, wording["recalled"].format(number[0]))
        return (wording["not_recalled"],)

    def open_turn(self, speech_began: float) -> None:
        if self.timeline.turn_started is None:
            self.timeline.turn_started = speech_began - _HELD_UP_BEFORE

    def end_turn(self) -> None:
        self.topics.next_turn()
        self.search.next_turn()
        self.cancel_turn()

    def cancel_turn(self) -> None:
        """Close a turn that came to nothing, so that its frames can be summarised."""
        self.timeline.turn_started = None
        self.summariser.wake()

    def pause(self) -> None:
        """Cancel any summary in flight, and send nothing until `resume`."""
        self.summariser.pause()
        self.search.pause()

    def resume(self) -> None:
        self.summariser.resume()
        self.search.resume()

    def _changed(self, entry: Entry | None, replaced: tuple[int, ...]) -> None:
        self.summariser.wake()
        self._on_change(entry, replaced)
