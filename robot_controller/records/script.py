"""Reads a record as what the robot was given: for each turn, all that reached it beforehand."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from robot_controller.attachments.base import Document, Page
from robot_controller.records import format as stored
from robot_controller.records.reading import Record
from robot_controller.records.unanswered import NEEDED, with_unanswered
from robot_controller.vision.base import Blind, Keyframe, KeyframeReason


@dataclass(frozen=True)
class Cue:
    turn: stored.Turn
    before: list[stored.Entry]
    """Frames, facts, attachments and results of tools that were new to it."""
    during: list[stored.Entry]
    """Those that came too late for it, while the robot thought or spoke."""
    controls: stored.Controls | None
    blind: bool
    """The camera had been lost or paused."""
    by_operator: bool
    """The spoken words were the operator's, not the model's."""


def cues(record: Record) -> Iterator[Cue]:
    """A turn's line is written when it ends, so it follows entries that its reply never saw."""
    entries: list[stored.Entry] = []
    changes: list[stored.Controls] = []
    controls = None
    frames: set[int] = set()
    typed: list[str] = []
    for line in with_unanswered(record.lines(*NEEDED)):
        match line:
            case stored.Entry(kind="frame" | "fact" | "attachment" | "tool_use"):
                entries.append(line)
                frames |= {line.id} if line.kind == "frame" else set()
            case stored.Controls():
                changes.append(line)
            case stored.Action(command="approve" | "say", ok=True, arguments={"text": str(text)}):
                typed.append(" ".join(text.split()))
            case stored.Turn():
                asked = line.speech_ended + max(line.stages.turn_end, line.stages.request or 0)
                while changes and (controls is None or changes[0].time <= asked):
                    controls = changes.pop(0)
                # Ids grow with time, and tell exactly how far a prompt reached.
                count = sum(e.id <= max(line.saw) if line.saw else e.time <= asked for e in entries)
                blind = bool(line.saw) and frames.isdisjoint(line.saw)
                by_operator = line.kind == "operator" or line.decision == "edited"
                by_operator |= line.spoken in typed
                yield Cue(line, entries[:count], entries[count:], controls, blind, by_operator)
                entries, typed = [], []


def view_in(record: Record, frame: stored.Entry) -> Keyframe | Blind:
    """A frame that was not kept leaves the robot blind, lest an older one pass for the present."""
    full, small = (record.picture(name) if name else None for name in (frame.picture, frame.small))
    if full is None:
        return Blind()
    return Keyframe(frame.at, full, small or full, cast(KeyframeReason, frame.reason))


def document_in(record: Record, attachment: stored.Entry) -> Document:
    pages = []
    for number, page in enumerate(attachment.pages or (), 1):
        parts = (part if isinstance(part, str) else record.picture(part) for part in page)
        pages.append(Page(number, tuple(part for part in parts if part is not None)))
    return Document(attachment.name or "", attachment.file_kind or "", tuple(pages))
