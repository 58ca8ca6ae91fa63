"""What every kind of attachment is read into."""

from dataclasses import dataclass

from robot_controller.content import Part


@dataclass(frozen=True)
class Page:
    """A page, a slide, or a page's worth of a file that has none. Parts are in reading order."""

    number: int
    parts: tuple[Part, ...]


@dataclass(frozen=True, eq=False)
class Document:
    """A lone picture is a document of one page."""

    name: str
    kind: str
    pages: tuple[Page, ...]


@dataclass(frozen=True)
class Excerpt:
    """As much of a document as a prompt can hold."""

    parts: tuple[Part, ...]
    pages: tuple[int, ...]
    whole: bool
