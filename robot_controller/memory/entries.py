"""The immutable entries of a timeline."""

import itertools
from dataclasses import dataclass, field

from robot_controller.attachments.base import Document
from robot_controller.vision.base import Keyframe

_ids = itertools.count(1)


@dataclass(frozen=True, kw_only=True)
class _Entry:
    at: float
    id: int = field(default_factory=lambda: next(_ids))


@dataclass(frozen=True)
class Heard(_Entry):
    text: str
    speaker: str | None = None
    """A label such as "Visitor 2", where several people are there and it is clear who spoke."""


@dataclass(frozen=True)
class Said(_Entry):
    """Only words that were really spoken."""

    text: str


@dataclass(frozen=True)
class Frame(_Entry):
    keyframe: Keyframe
    number: int | None = None
    """Its number in the album, if it is a new sight."""


@dataclass(frozen=True)
class SceneNote(_Entry):
    """Stands where frames, or older notes, stood."""

    text: str
    number: int | None = None
    """That of its frames' pictures in the album."""


@dataclass(frozen=True)
class Fact(_Entry):
    """Something that the operator or another sensor reported."""

    text: str


@dataclass(frozen=True)
class ToolUse(_Entry):
    """A tool that the robot used in an earlier turn. Its result is the text."""

    name: str
    arguments: str
    text: str


@dataclass(frozen=True)
class Attachment(_Entry):
    document: Document


@dataclass(frozen=True)
class AttachmentNote(_Entry):
    """Stands where an attachment stood, once the talk has moved on."""

    name: str
    text: str


@dataclass(frozen=True)
class Recap(_Entry):
    """Stands where old dialogue stood."""

    text: str


TextEntry = Heard | Said | SceneNote | Fact | ToolUse | AttachmentNote | Recap
Entry = TextEntry | Frame | Attachment


def is_photo(entry: Entry) -> bool:
    return isinstance(entry, Attachment) and entry.document.kind == "image"
