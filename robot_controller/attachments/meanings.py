"""A document as vectors, one for each sentence, and their copies on disk."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import numpy as np
import platformdirs
import regex
from numpy.typing import ArrayLike, NDArray

from robot_controller.attachments.base import Document, Match

Vectors = NDArray[np.float32]

_KEPT_UNUSED_SECONDS = 30 * 24 * 3600
_SECTION = regex.compile(r"(?m)\A|^(?=#+ )")
_HEADING = regex.compile(r"#* *([^\n]{1,80})\n(?=\s*\S)")
# A sentence, a list's item or a table's row, of some length. Failing that, some words or letters.
_PASSAGE = regex.compile(
    r"(?s)\S(?:.{30,400}?(?:[.!?](?=\s)|[。！？।]|(?=\n[\n|•*-]))|.{0,400}(?!\S)|.{400})"
)


class Passage(NamedTuple):
    match: Match
    text: str


def passages_of(document: Document) -> Iterator[Passage]:
    """Each starts with its heading, without which "It costs 5 euros" is about nothing."""
    for position, page in enumerate(document.pages):
        text = page.text
        starts = [section.start() for section in _SECTION.finditer(text)]
        for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
            heading = _HEADING.match(text, start, end)
            lead = f"{heading[1]}: " if heading else ""
            for found in _PASSAGE.finditer(text, heading.end() if heading else start, end):
                yield Passage(Match(position, found.start()), lead + " ".join(found[0].split()))


def unit_vectors(rows: ArrayLike) -> Vectors:
    vectors = np.asarray(rows, np.float32)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / lengths.clip(min=1e-12), np.float32)


@dataclass(frozen=True)
class Meanings:
    """A unit vector for each of a document's passages."""

    places: Sequence[Match]
    vectors: Vectors

    def nearest(self, question: Vectors, count: int) -> list[Match]:
        """That many pages, by their closest passage, the best first."""
        if question.shape != self.vectors.shape[1:]:  # the server has swapped its model
            return []
        best: dict[int, Match] = {}
        # Unlike `@`, this starts no threads, which on a busy machine cost more than they save.
        for row in np.argsort(-np.einsum("ij,j", self.vectors, question)):
            best.setdefault(self.places[row].position, self.places[row])
            if len(best) == count:
                break
        return list(best.values())


class VectorCache:
    """A folder of vectors, named by their model and text. A fault in it only costs time."""

    def __init__(self, model: str, texts: Sequence[str]) -> None:
        digest = hashlib.sha256("\0".join([model, *texts]).encode(errors="replace"))
        folder = platformdirs.user_cache_path("robot-controller", appauthor=False) / "meanings"
        self._file = folder / f"{digest.hexdigest()}.npy"

    def read(self) -> Vectors | None:
        with suppress(OSError, ValueError, EOFError):
            vectors: Vectors = np.load(self._file)
            with suppress(OSError):
                self._file.touch()
            return vectors
        return None

    def write(self, vectors: Vectors) -> None:
        """Also deletes what has long been unused, such as a guide's earlier editions."""
        folder = self._file.parent
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for file in folder.iterdir():
                if file.stat().st_mtime < time.time() - _KEPT_UNUSED_SECONDS:
                    file.unlink()
            with NamedTemporaryFile(dir=folder, delete=False) as draft:
                np.save(draft, vectors)
            Path(draft.name).replace(self._file)
