"""A model behind any OpenAI-compatible server."""

import asyncio
import contextlib
import datetime
import os
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.base import read_text_file
from robot_controller.config.model import ModelSettings
from robot_controller.errors import UsageError
from robot_controller.models import rejections
from robot_controller.models.base import Finished, Model, ModelError, Request, Usage
from robot_controller.models.parameters import Parameters

if TYPE_CHECKING:
    from robot_controller.models.connections import Connections

_REQUIRED = {"model", "messages", "stream"}
_USAGE_SECONDS = 0.2
"""The last sentence waits for this, on a server that is slow to end its stream."""
_MOST_CHARACTERS_A_TOKEN = 20


class ServerModel(Model):
    """One attempt a request, with no deadline. It answers only while `run` runs."""

    def __init__(
        self, settings: ModelSettings, notify: Callable[[str], None] = lambda text: None
    ) -> None:
        if not settings.base_url:
            raise UsageError(
                f'provider = "{settings.provider}" needs a base_url, '
                'such as "http://127.0.0.1:8081/v1".'
            )
        self._settings, self._notify = settings, notify
        self._label = rejections.label(settings)
        self._key = _key_for(settings)
        self._parameters = Parameters(settings)
        self._connections: Connections
        self._started = asyncio.Event()
        self._leaks_reasoning = False

    async def run(self) -> None:
        self._connections = await in_daemon_thread(self._connect)
        self._started.set()
        try:
            await self._connections.run()
        finally:
            self._started.clear()

    def _connect(self) -> "Connections":
        from robot_controller.models.connections import Connections

        try:
            return Connections(self._settings, self._key)
        except (ImportError, ValueError, OSError):
            raise UsageError(
                f"Cannot set up a connection to {self._label}. Check the variables HTTPS_PROXY, "
                "ALL_PROXY and SSL_CERT_FILE. A SOCKS proxy needs: pip install socksio"
            ) from None

    async def shutdown_date(self) -> datetime.date | None:
        """When the model retires, if the server says. It costs no tokens.

        Raises `ModelError` if the server is unreachable, or clearly rejects the key or the name.
        """
        await self._started.wait()
        try:
            about = await self._connections.look_up()
        except rejections.HttpError as error:
            # Many servers lack this endpoint, and a restricted key may still get answers.
            bad_key = error.status == 401 and "scope" not in str(error.body)
            if bad_key or (error.status == 404 and self._settings.is_openai_itself):
                raise rejections.explain(self._settings, error.status, error.body) from None
            return None
        match about:
            case {"shutdown_date": str(date)}:
                with contextlib.suppress(ValueError):
                    return datetime.date.fromisoformat(date[:10])
        return None

    async def stream(self, request: Request) -> AsyncGenerator[str | Finished, None]:
        await self._started.wait()
        doubted: set[str] = set()
        while True:
            body = self._parameters.body(request)
            body = {name: value for name, value in body.items() if name not in doubted}
            try:
                async with (
                    contextlib.aclosing(self._connections.chunks(body)) as chunks,
                    contextlib.aclosing(self._read(chunks, request)) as pieces,
                ):
                    async for piece in pieces:
                        self._parameters.leave_out(doubted)  # it works without them
                        yield piece
                return
            except rejections.HttpError as error:
                if self._adapt_to(error, body):
                    continue
                fault = rejections.explain(
                    self._settings, error.status, error.body, error.retry_after
                )
                guesses = self._parameters.guesses_in(body)
                if not (guesses and isinstance(fault, rejections.Unexplained)):
                    raise fault from None
                doubted |= guesses

    def _adapt_to(self, error: rejections.HttpError, body: dict[str, Any]) -> bool:
        named = rejections.rejected_parameters(error, body.keys() - _REQUIRED)
        given_up = [name for name in named if self._parameters.give_up(name, body[name])]
        for name in {"temperature", "reasoning_effort"}.intersection(given_up):
            if getattr(self._settings, name) == body[name]:
                self._notify(f"{self._label} rejects this {name}, so the setting is not used.")
        return bool(given_up)

    async def _read(
        self, chunks: AsyncGenerator[Any, None], request: Request
    ) -> AsyncGenerator[str | Finished, None]:
        answer = _Answer()
        longest = _MOST_CHARACTERS_A_TOKEN * self._parameters.token_limit(request)
        holding = self._leaks_reasoning or request.purpose == "summary"
        async for chunk in chunks:
            piece = answer.add(chunk)
            if answer.reasoned:
                self._parameters.saw_reasoning()
            if holding and "</think>" in answer.text:
                holding, piece = False, answer.text.rpartition("</think>")[2]
            if piece and not holding:
                yield piece
            if len(answer.text) > longest:  # the server ignores the limit
                answer.finish = "length"
                break
            if answer.finish:
                await _read_usage(chunks, answer)
                break
        if answer.refused or answer.finish == "content_filter":
            raise ModelError("refused", f"{self._label} or its content filter refused to answer.")
        if answer.finish in (None, "error", "abort"):
            raise rejections.malformed(self._settings)
        truncated = answer.finish == "length"
        if holding and not (truncated and self._leaks_reasoning):
            yield answer.text
        if "</think>" in answer.text or not truncated:
            self._note_leak("</think>" in answer.text)
        yield Finished(self._settings.name, answer.usage, truncated)

    def _note_leak(self, leaked: bool) -> None:
        """Reasoning with only a closing tag shows too late, so the next answer is held for it."""
        if leaked and not self._parameters.reasons:
            self._parameters.reasons = True
            self._notify(
                f"{self._label} reasons inside its answers, which delays them. "
                "Turn thinking off on the server."
            )
        self._leaks_reasoning = leaked


@dataclass
class _Answer:
    text: str = ""
    finish: str | None = None
    usage: Usage = field(default_factory=Usage)
    refused: bool = False
    reasoned: bool = False

    def add(self, chunk: object) -> str:
        """Take in a chunk, in which any field may be missing, and return its text."""
        match chunk:
            case {"usage": {"prompt_tokens": int(prompt), "completion_tokens": int(completion)}}:
                self.usage = Usage(prompt, _cached_tokens(chunk), completion)
        match chunk:
            case {"choices": [{"finish_reason": str(finish)}, *_]} if finish:
                self.finish = finish
        match chunk:
            case {"choices": [{"delta": dict(delta)}, *_]}:
                self.refused |= bool(delta.get("refusal"))
                self.reasoned |= bool(delta.get("reasoning") or delta.get("reasoning_content"))
                if isinstance(piece := delta.get("content"), str):
                    self.text += piece
                    return piece
        return ""


def _cached_tokens(chunk: object) -> int:
    match chunk:
        case {"usage": {"prompt_tokens_details": {"cached_tokens": int(cached)}}}:
            return cached
    return 0


async def _read_usage(chunks: AsyncGenerator[Any, None], answer: _Answer) -> None:
    """Reading to the end also keeps the connection. The answer is whole, whatever happens now."""
    with contextlib.suppress(TimeoutError, ModelError):
        async with asyncio.timeout(_USAGE_SECONDS):
            async for chunk in chunks:
                answer.add(chunk)


def _key_for(settings: ModelSettings) -> str | None:
    if settings.api_key is not None:
        source, key = "api_key", settings.api_key.get_secret_value().strip()
    elif settings.api_key_file is not None:
        source, key = str(settings.api_key_file), read_text_file(settings.api_key_file).strip()
    elif settings.is_openai_itself:
        source, key = "OPENAI_API_KEY", os.environ.get("OPENAI_API_KEY", "").strip()
    else:
        source, key = "", ""
    if " " in key or not (key.isascii() and key.isprintable()):
        raise UsageError(f"{source} should hold the key alone, on one line and without spaces.")
    if not key and settings.is_openai_itself:
        raise UsageError(
            "There is no API key for OpenAI. Set OPENAI_API_KEY, or api_key_file under [model]. "
            'To run without an account, set provider = "embedded" there, or the base_url of a '
            "local server."
        )
    return key or None
