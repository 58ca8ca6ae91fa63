"""Finds the paths and URLs in a typed message."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from robot_controller.attachments.paths import QUOTES, existing_path, unquoted

_MOST_WORDS = 10
_LONGEST_PATH = 1024
_OPENING = "([{（「"
_CLOSING = ".,;:!?)]}…。，、！？）」"
_TAKEN = "\0"

_URL = re.compile(r"https?://[^\s<>\"`“”‘’。，、！？（）「」\0]+", re.IGNORECASE)
_QUOTED = re.compile(
    "|".join(
        rf"(?<![^\s{re.escape(_OPENING)}:=]){opening}"
        rf"(?:'\\''|(?<=\w)['’](?=\w)|[^{opening}{closing}\n\0]){{1,{_LONGEST_PATH}}}+{closing}"
        for opening, closing in QUOTES.items()
    )
)
_WORD = re.compile(r"(?:\\ |[^\s\0])+")
_ROOT = re.compile(r"(?:~[\w.-]*|\.\.?|[a-z]:|file:)[/\\]|/[^/\s]+/|\\\\\w", re.IGNORECASE)
_EXTENSION = re.compile(r"\w\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)
_KNOWN_EXTENSION = re.compile(
    r"[^\s*./\\]\.(?:jpe?g|png|webp|gif|bmp|tiff?|avif|hei[cf]|pdf|docx?|pptx?|txt|md|markdown)$",
    re.IGNORECASE,
)

Span = tuple[int, int]


@dataclass(frozen=True)
class Reference:
    source: str
    """What to give the loader."""
    written: str
    """Exactly as it stands in the message."""


def find_references(text: str, *, local_files: bool) -> list[Reference]:
    """Each file that the message names, once, in order. With `local_files` it asks the disk."""
    finders: list[Callable[[str], Iterator[Span]]] = [_urls]
    if local_files:
        finders += [_quoted_paths, _existing_files, _missing_files]
    spans: list[Span] = []
    rest = list(text)
    for finder in finders:
        for start, end in finder("".join(rest)):
            spans.append((start, end))
            rest[start:end] = _TAKEN * (end - start)
    references: dict[str, Reference] = {}
    for start, end in sorted(spans):
        written = text[start:end]
        source = written if "'\\''" in written else unquoted(written)
        references.setdefault(source, Reference(source, written))
    return list(references.values())


def _urls(text: str) -> Iterator[Span]:
    for match in _URL.finditer(text):
        url = match[0].rstrip(_CLOSING + "'*")
        if url.count("(") > url.count(")") and match[0].startswith(")", len(url)):
            url += ")"
        if url.partition("://")[2]:
            yield match.start(), match.start() + len(url)


def _quoted_paths(text: str) -> Iterator[Span]:
    for match in _QUOTED.finditer(text):
        path = unquoted(match[0])
        # A quoted sentence may end in a file's name without being one.
        is_one_name = " " not in path or _ROOT.match(path)
        if (_could_be_path(path) and _is_file(match[0])) or (is_one_name and _must_be_path(path)):
            yield match.span()


def _existing_files(text: str) -> Iterator[Span]:
    """The longest runs of words that name a file."""
    taken = 0
    for start, ends in _runs_of_words(text):
        if start >= taken:
            for end in reversed(ends):
                if _could_be_path(text[start:end]) and _is_file(text[start:end]):
                    yield start, end
                    taken = end
                    break


def _missing_files(text: str) -> Iterator[Span]:
    taken = 0
    for start, ends in _runs_of_words(text):
        if start < taken or not ends:
            continue
        first = text[start : ends[0]]
        may_have_spaces = _ROOT.match(first) and not existing_path(first)
        for end in ends if may_have_spaces else ends[:1]:
            if _must_be_path(text[start:end]):
                yield start, end
                taken = end
                break


def _runs_of_words(text: str) -> Iterator[tuple[int, list[int]]]:
    """Where each word starts, and where a path that starts there could end."""
    quotes = "".join([*QUOTES, *QUOTES.values()])
    words = list(_WORD.finditer(text))
    ends = [word.start() + len(word[0].rstrip(_CLOSING + quotes)) for word in words]
    for number, word in enumerate(words):
        start = word.end() - len(word[0].lstrip(_OPENING + quotes))
        near = [end for end in ends[number : number + _MOST_WORDS] if end - start <= _LONGEST_PATH]
        yield start, [end for end in near if end > start and _TAKEN not in text[start:end]]


def _could_be_path(text: str) -> bool:
    """Whether the text looks enough like a path to count if there is such a file."""
    in_folder = "/" in text or "\\" in text
    return bool(
        _ROOT.match(text)
        or _KNOWN_EXTENSION.search(text[-12:])
        or (in_folder and _EXTENSION.search(text[-12:]))
    )


def _must_be_path(text: str) -> bool:
    """Whether the text is meant as a path to a file, even if there is none."""
    if text.lower().startswith("file:/"):
        return True
    if _ROOT.match(text):
        is_file_name = _KNOWN_EXTENSION.search(text) or _EXTENSION.search(text)
    else:
        is_file_name = None if "@" in text else _KNOWN_EXTENSION.search(text)
    if not is_file_name or "://" in text:
        return False
    return not os.path.isdir(existing_path(text) or "")


def _is_file(written: str) -> bool:
    path = existing_path(written)
    return path is not None and os.path.isfile(path)
