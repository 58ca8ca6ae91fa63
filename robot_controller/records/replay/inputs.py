"""Reads a record as what the robot was given: for each turn, all that reached it beforehand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

from robot_controller.attachments.base import Document, Page
from robot_controller.records import format as stored
from robot_controller.records.reading import Record
from robot_controller.records.unanswered import NEEDED, with_unanswered
from robot_controller.vision.base import Blind, Keyframe, KeyframeReason

PUT_AWAY = "put_away"
"""The kind of entry in a turn's inputs for a file that left the memory, as when its phase ended."""


@dataclass(frozen=True)
class TurnInputs:
    """A recorded turn, with all that reached the robot since the one before."""

    turn: stored.Turn
    heard: list[tuple[str, str | None]]
    """Each stretch of speech, with its speaker."""
    tools: list[stored.Entry]
    """Those that its reply used, with their results."""
    before: list[stored.Entry]
    """Frames, facts and attachments that were new to it."""
    during: list[stored.Entry]
    """Those that came too late for it, while the robot thought or spoke."""
    controls: stored.Controls | None
    situation: stored.Situation | None
    background: str
    blind: bool
    """The camera had been lost or paused."""
    by_operator: bool
    """The spoken words were the operator's, not the model's."""

    @property
    def is_for_model(self) -> bool:
        """Whether it is replayed. A fixed line is not, nor is an operator's unprompted one."""
        return bool(self.turn.heard) or self.turn.kind == "greeting"


def inputs_by_turn(record: Record) -> Iterator[TurnInputs]:
    """A turn's line is written when it ends, so it follows entries that its reply never saw."""
    entries: list[stored.Entry] = []
    tools: list[stored.Entry] = []
    speech: dict[int, tuple[str, str | None]] = {}
    changes: list[stored.Controls] = []
    controls, situation, background = None, None, ""
    frames: set[int] = set()
    files: dict[int, stored.Entry] = {}
    typed: list[str] = []
    for line in with_unanswered(
        record.lines(*NEEDED, stored.Situation, stored.Background, stored.Forgotten)
    ):
        match line:
            case stored.Entry(kind="frame" | "fact" | "attachment"):
                entries.append(line)
                frames |= {line.id} if line.kind == "frame" else set()
                if line.kind == "attachment":
                    files[line.id] = line
            case stored.Forgotten():
                at = line.time - record.started
                gone = (files.pop(id) for id in line.entries if id in files)
                entries += (replace(file, kind=PUT_AWAY, at=at, time=line.time) for file in gone)
            case stored.Entry(kind="tool_use"):
                tools.append(line)
            case stored.Entry(kind="heard", text=str(text)):
                speech[line.id] = (text, line.speaker)
            case stored.Controls():
                changes.append(line)
            case stored.Situation():
                situation = line
            case stored.Background():
                background = line.text
            case stored.Action(command="approve" | "say", ok=True, arguments={"text": str(text)}):
                typed.append(" ".join(text.split()))
            case stored.Turn():
                asked = line.speech_ended + max(line.stages.turn_end, line.stages.request or 0)
                while changes and (controls is None or changes[0].time <= asked):
                    controls = changes.pop(0)
                # Ids grow with time, and tell exactly how far a prompt reached.
                count = sum(
                    e.id <= max(line.saw) if line.saw and e.kind != PUT_AWAY else e.time <= asked
                    for e in entries
                )
                heard = [speech[id] for id in line.heard_entries or () if id in speech]
                yield TurnInputs(
                    line,
                    heard or ([(line.heard, line.speaker)] if line.heard else []),
                    tools,
                    entries[:count],
                    entries[count:],
                    controls,
                    situation,
                    background,
                    blind=bool(line.saw) and frames.isdisjoint(line.saw),
                    by_operator=line.kind == "operator"
                    or line.decision == "edited"
                    or line.spoken in typed,
                )
                entries, tools, typed = [], [], []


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
