"""Turns a path, a URL or an upload into a document, without holding up the event loop."""

import asyncio
import importlib
import re
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from urllib.parse import unquote

from robot_controller.attachments import limits, paths
from robot_controller.attachments.base import Document, Unreadable
from robot_controller.attachments.worker import Worker
from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.attachments import AttachmentSettings
from robot_controller.config.base import without_credentials
from robot_controller.errors import AttachmentError, UsageError

BUILT_IN = {
    kind: f"robot_controller.attachments.readers.{kind}:READER"
    for kind in ("image", "pdf", "word", "powerpoint", "text")
}
MAX_READING = 2
MAX_FETCHING = 4
MAX_WAITING = 32
_LONGEST_NAME = 200


class Loader:
    """Both ways to load raise `AttachmentError`, and cancelling either stops its work."""

    def __init__(self, settings: AttachmentSettings) -> None:
        for kind in settings.disabled_readers:
            if kind not in BUILT_IN and kind not in (known := _installed_readers()):
                raise UsageError(
                    f"attachments.disabled_readers: there is no reader named {kind!r}. "
                    f"Choose from {', '.join(known)}."
                )
        self._settings = settings
        self._readers: dict[str, str] = {}
        self._workers: set[Worker] = set()
        self._reading = asyncio.Semaphore(MAX_READING)
        self._fetching = asyncio.Semaphore(MAX_FETCHING)
        self._waiting = 0

    async def run(self) -> None:
        """Once cancelled, end whatever is still being read."""
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.gather(*(worker.aclose() for worker in self._workers))

    async def load(self, source: str, *, trusted: bool) -> Document:
        """Only a `trusted` source may be a local file or, by default, a private address."""
        bare = paths.unquoted(source)
        with self._attempt(without_credentials(bare), counted=not trusted):
            is_url = bare.lower().startswith(("http://", "https://"))
            if not is_url and not trusted:
                raise Unreadable(
                    "only the terminal and the settings can name a local file. "
                    "Upload it, or give an http or https URL."
                )
            if not is_url and re.match(r"(?!file:)\w{2,}://", bare, re.IGNORECASE):
                raise Unreadable("only http, https and file URLs can be read.")
            async with self._fetching:
                name, data = await (self._download(bare, trusted) if is_url else _open(source))
                return await self._read(name, data)

    async def read(self, name: str, data: bytes) -> Document:
        """Read an upload. Its name is only a label."""
        with self._attempt(name):
            return await self._read(name, data)

    @contextmanager
    def _attempt(self, name: str, *, counted: bool = True) -> Iterator[None]:
        """Trusted files are not counted: the settings may name any number at once."""
        self._waiting += counted
        try:
            if counted and self._waiting > MAX_WAITING:
                raise Unreadable("too many files are waiting to be read. Try again in a moment.")
            yield
        except Unreadable as error:
            raise AttachmentError(f"Cannot read {_printable(name)}: {error}") from None
        finally:
            self._waiting -= counted

    async def _download(self, url: str, trusted: bool) -> tuple[str, bytes]:
        await in_daemon_thread(lambda: importlib.import_module("aiohttp"))
        from robot_controller.attachments.download import download, is_public

        anywhere = trusted or self._settings.allow_private_urls
        data = await download(url, lambda address: anywhere or is_public(address))
        return unquote(without_credentials(url).rstrip("/").rpartition("/")[2]), data

    async def _read(self, name: str, data: bytes) -> Document:
        limits.check_bytes(len(data))
        if not data:
            raise Unreadable("it is empty.")
        async with self._reading:
            answer = await self._ask_worker(_printable(name), data)
            if isinstance(answer, str):
                raise Unreadable(answer)
            await in_daemon_thread(lambda: answer.index)  # built here, off the event loop
        return answer

    async def _ask_worker(self, name: str, data: bytes) -> Document | str:
        """The document, or why there is none."""
        try:
            worker = Worker("robot_controller.attachments.conversion:document_or_cause")
        except OSError as error:
            return f"no process could be started to read it: {error.strerror}."
        self._workers.add(worker)
        try:
            async with aclosing(worker), asyncio.timeout(limits.READ_SECONDS):
                # They are looked up while the worker starts.
                self._readers = self._readers or await in_daemon_thread(_installed_readers)
                answer: Document | str = await worker.call(
                    name, data, self._readers, self._settings.disabled_readers
                )
                return answer
        except TimeoutError:
            return "reading it took too long. Attach a smaller or simpler file."
        except EOFError:
            return "its reader crashed. The file may be damaged: save it again."
        finally:
            self._workers.remove(worker)


def _installed_readers() -> dict[str, str]:
    """Each kind's `module:attribute`, in the order in which they are tried.

    A package's reader replaces a built-in one of the same name. Text comes last, since many
    formats are also text.
    """
    from importlib.metadata import entry_points

    added = entry_points(group="robot_controller.readers")
    readers = BUILT_IN | {point.name: f"{point.module}:{point.attr}" for point in added}
    readers["text"] = readers.pop("text")
    return readers


async def _open(path: str) -> tuple[str, bytes]:
    try:
        async with asyncio.timeout(limits.DOWNLOAD_SECONDS):
            return await in_daemon_thread(lambda: paths.read_file(path))
    except TimeoutError:
        raise Unreadable("its disk or network share does not answer.") from None


def _printable(name: str) -> str:
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 2]}…{name[-_LONGEST_NAME // 2 :]}"
    return "".join(letter if letter.isprintable() else " " for letter in name).strip() or "the file"
