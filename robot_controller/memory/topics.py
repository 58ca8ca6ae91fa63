"""Decides which attachments the talk is still about."""

from dataclasses import dataclass
from pathlib import PurePath

from robot_controller.attachments.base import Document
from robot_controller.memory.entries import Attachment
from robot_controller.memory.timeline import Timeline
from robot_controller.text.words import words_of

TOPIC_TURNS = 6
"""An attachment is past after this many turns without a mention."""
MAX_CURRENT = 3
MAX_KEPT = 10


@dataclass(frozen=True)
class FileWords:
    """How a language refers to an attachment without naming it."""

    picture: frozenset[str]
    document: frozenset[str]


@dataclass
class _Topic:
    entry: Attachment
    last_turn: int


class Topics:
    """An attachment becomes past as the talk moves on, and returns when it is mentioned."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._topics: list[_Topic] = []
        self._turn = 0
        self._looked_away = False

    def attach(self, document: Document, at: float) -> None:
        entry = Attachment(document, at=at)
        self._topics.append(_Topic(entry, self._turn))
        if len(self._topics) > MAX_KEPT:
            self._timeline.replace([self._topics.pop(0).entry], None)
        self._timeline.add(entry)

    def mention(self, text: str, file_words: FileWords, at: float) -> bool:
        """Keep what the words name ("the picture" is the newest). True if that brings any back."""
        brought_back = False
        words = set(words_of(text))
        named = [topic for topic in self._topics if _is_about(words, topic.entry.document)]
        for topic in named or self._meant_by(words, file_words):
            self._topics.remove(topic)
            if topic.entry in self._timeline:
                self._topics.append(_Topic(topic.entry, self._turn))
            else:
                self.attach(topic.entry.document, at)
                brought_back = True
        return brought_back

    def _meant_by(self, words: set[str], file_words: FileWords) -> list[_Topic]:
        if not words.isdisjoint(file_words.picture):
            fitting = [topic for topic in self._topics if topic.entry.document.kind == "image"]
        elif not words.isdisjoint(file_words.document):
            fitting = [topic for topic in self._topics if topic.entry.document.kind != "image"]
        else:
            return []
        return (fitting or self._topics)[-1:]

    def current(self) -> list[Attachment]:
        """Those on the timeline, the latest to be shown or mentioned first."""
        recency = {topic.entry.id: place for place, topic in enumerate(self._topics)}
        return sorted(self._timeline.all(Attachment), key=lambda entry: -recency.get(entry.id, -1))

    def in_focus(self) -> list[Attachment]:
        """The one that was attached or mentioned last, for that turn and the next."""
        since = self._turn if self._looked_away else self._turn - 1
        return [topic.entry for topic in self._topics[-1:] if topic.last_turn >= since]

    def look_away(self) -> None:
        """Something new is in view, which is more likely meant than the last turn's attachment."""
        self._looked_away = True

    def set_aside(self) -> list[Attachment]:
        return [topic.entry for topic in self._topics if topic.entry not in self.in_focus()]

    def next_turn(self) -> None:
        self._turn += 1
        self._looked_away = False

    def past(self) -> list[Attachment]:
        """Those that should become notes."""
        return [
            topic.entry
            for newer, topic in enumerate(reversed(self._topics))
            if (newer >= MAX_CURRENT or self._turn - topic.last_turn >= TOPIC_TURNS)
            and topic.entry in self._timeline
        ]


def _is_about(words: set[str], document: Document) -> bool:
    """Whether the words name it, or two of the longer ones are in it."""
    name = {word for word in words_of(PurePath(document.name).stem) if len(word) > 3}
    telling = " ".join(word for word in words if len(word) > 5)
    return not name.isdisjoint(words) or len(document.index.known_terms(telling)) >= 2
