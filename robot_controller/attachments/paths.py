"""Local files, named as people type, paste and drag them."""

import os
import re
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from robot_controller.attachments import limits
from robot_controller.attachments.base import Unreadable

QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "<": ">"}


def unquoted(written: str) -> str:
    # PowerShell puts "& " before a dragged path.
    text = re.sub("^& (?=['\"])", "", written.strip())
    return text[1:-1] if len(text) > 1 and QUOTES.get(text[0]) == text[-1] else text


def existing_path(written: str) -> str | None:
    return next(filter(os.path.exists, _readings(written)), None)


def read_file(written: str) -> tuple[str, bytes]:
    """The file's name and content."""
    path = existing_path(written)
    if path is None:
        raise Unreadable("there is no such file. Check the path.")
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("it is a folder, a device or a pipe. Name a file.")
        limits.check_bytes(status.st_size)
        with open(path, "rb") as file:
            return Path(path).name, file.read(limits.MAX_BYTES + 1)
    except OSError as error:
        raise Unreadable(f"{error.strerror}. Check the file and its permissions.") from None


def _readings(written: str) -> Iterator[str]:
    """What the text could mean, the most literal first."""
    text = unquoted(written)
    yield written
    # Unbalanced quotes, a malformed URL or a null character: not a reading, then.
    with suppress(ValueError, OSError):
        if text.lower().startswith("file:"):
            url = urlsplit(text)
            if " " in url.query + url.fragment:
                return  # words that follow the URL
            host = "" if url.netloc in ("", "localhost") else f"//{url.netloc}"
            yield url2pathname(host + url.path)
            return
        yield os.path.expanduser(text)
        if "\\" in text:
            yield os.path.expanduser(text.replace("\\", "/"))
        if "\\" in text or "'" in text or '"' in text:
            yield os.path.expanduser(" ".join(shlex.split(written)))
