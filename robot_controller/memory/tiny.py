"""The prompt of a tiny model, which copies whatever it has read of other pictures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import regex

from robot_controller.content import Part
from robot_controller.memory.entries import Entry, Frame, Heard, Said, SceneNote, is_photo
from robot_controller.memory.rendering import Turn
from robot_controller.memory.timeline import Timeline

_NOTES = 6


def notes_for(words: str, timeline: Timeline, wording: Mapping[str, Any]) -> list[SceneNote]:
    """The last scene notes, if the words are about the past."""
    return timeline.all(SceneNote)[-_NOTES:] if regex.search(wording["recalling"], words) else []


def spared(timeline: Timeline, wording: Mapping[str, Any]) -> set[int]:
    """The ids of scene notes, and of the questions and answers from before the present picture.

    What the visitor told is kept.
    """
    entries = list(timeline)
    start = max((place for place, entry in enumerate(entries) if _is_new_sight(entry)), default=0)
    while start and not isinstance(entries[start - 1], Said):  # nothing unanswered is outdated
        start -= 1
    outdated, is_told = {note.id for note in timeline.all(SceneNote)}, False
    for entry in entries[:start]:
        if isinstance(entry, Heard):
            is_told = not regex.search(wording["asking"], entry.text)
        if isinstance(entry, Heard | Said) and not is_told:
            outdated.add(entry.id)
    return outdated


def present(
    situation: Sequence[Part], scene: Sequence[Part], words: str, wording: Mapping[str, Any]
) -> Iterator[Turn]:
    """Only a question shares its turn with the picture. All else has an exchange of its own."""
    if situation:
        yield "user", situation, False
        yield "assistant", (wording["noted"],), False
    yield "user", scene, True
    if scene and words.strip() and not regex.search(wording["asking"], words):
        yield "user", wording["glance"][:1], False
        yield "assistant", wording["glance"][1:], False


def _is_new_sight(entry: Entry) -> bool:
    if isinstance(entry, Frame):
        return entry.keyframe.reason != "refresh"
    return isinstance(entry, SceneNote) or is_photo(entry)
