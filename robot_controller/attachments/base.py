"""What every kind of attachment is read into."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from robot_controller.attachments.index import Index
from robot_controller.content import Part, Picture


@dataclass(frozen=True)
class Page:
    """A page, a slide, or a page's worth of a file that has none. Parts are in reading order."""

    number: int
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))


class Match(NamedTuple):
    """A place in a document that bears on a question."""

    position: int
    """Which page, counted from 0."""
    offset: int
    """Where in the page's text."""


@dataclass(frozen=True, eq=False)
class Document:
    """A lone picture is a document of one page."""

    name: str
    kind: str
    pages: tuple[Page, ...]
    small: Picture | None = None
    """Stands in for a lone picture when a prompt has no room for it at full size."""

    @cached_property
    def index(self) -> Index:
        """Slow to build for a long document, so the loader returns it built."""
        return Index([page.parts for page in self.pages])


@dataclass(frozen=True)
class Excerpt:
    """As much of a document as a prompt can hold."""

    parts: tuple[Part, ...]
    pages: tuple[int, ...]
    whole: bool


@dataclass(frozen=True)
class Reader:
    """Reads one kind of file. Both functions get the file's bytes, in a process of their own."""

    recognises: Callable[[bytes], bool]
    read: Callable[[bytes], Iterable[Sequence[Part]]]
    """Gives the parts of each page, or raises `Unreadable`."""


class Unreadable(Exception):
    """Why a file is refused, and what to do. It follows "Cannot read NAME: "."""
