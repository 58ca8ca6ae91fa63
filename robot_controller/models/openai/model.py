"""A model behind any OpenAI-compatible server."""

import asyncio
import contextlib
import dataclasses
import datetime
import re
from collections.abc import AsyncGenerator
from typing import Any

from robot_controller.concurrency import in_background
from robot_controller.config.model import ModelSettings
from robot_controller.content import estimate_tokens, pictures_in
from robot_controller.events import EventBus
from robot_controller.models.base import Capacity, Finished, ModelError, Request
from robot_controller.models.built_in import BuiltInModel
from robot_controller.models.openai import chat, errors, features, responses
from robot_controller.models.openai.answer import Answer, AnswerReader, Originals
from robot_controller.models.openai.client import Client
from robot_controller.models.openai.errors import HttpError
from robot_controller.models.openai.features import Feature, Features
from robot_controller.models.openai.parameters import (
    Parameters,
    reasons_on_request,
    takes_breakpoints,
)
from robot_controller.models.openai.survey import Survey, survey
from robot_controller.models.sight import sees

SHUTDOWN_WARNING = datetime.timedelta(days=60)

_SURVEY_SECONDS = 60.0
_GEMINI_PICTURE_TOKENS = 1120
_OLLAMA_LEAST_CONTEXT = 4096
_ROUNDS_KEPT = 32
_NOTICES: dict[Feature, str] = {
    "tools": "{} refuses the tools, so it goes on without them. Name a model that can call tools.",
    "pictures": "{} takes only one picture at a time, so it is shown the newest.",
}


@dataclasses.dataclass
class _Form:
    """One way of putting a request to the server."""

    path: str
    body: dict[str, Any]
    parameters: Parameters
    answer: Answer
    uses: list[Feature]
    """Those that are easiest to do without come first."""


class ServerModel(BuiltInModel):
    """A request that the server refuses for its form is put again at once in a plainer one."""

    def __init__(self, settings: ModelSettings, bus: EventBus) -> None:
        super().__init__(settings, bus)
        self._client = Client(settings)
        self._chat = Parameters(settings)
        self._responses = Parameters(settings, for_responses=True)
        self._reader = AnswerReader(settings, self.tell)
        self._features = Features()
        if not takes_breakpoints(settings):
            self._features.refused.add("breakpoints")
        if not reasons_on_request(settings):
            self._features.refused.add("responses")
        self._found = Survey(settings.kind)
        self._most_pictures: int | None = None
        self._originals: Originals = {}

    async def run(self) -> None:
        async with in_background(self._client.run()):
            while True:
                await asyncio.sleep(_SURVEY_SECONDS)
                if not self.settings.is_hosted:  # it may have been restarted with another model
                    with contextlib.suppress(ModelError):
                        await self.survey(load=False)
                await self._test_sight()

    async def check(self) -> None:
        found, name = await self.survey(), self.settings.name
        if (date := found.shutdown_date) and date - datetime.date.today() < SHUTDOWN_WARNING:
            self.tell(f"{name} shuts down on {date}. Name another model.")
        await self._test_sight()

    async def _test_sight(self) -> None:
        """Some servers drop the pictures of a text-only model, and answer as if there were none."""
        if self._found.sees is None and not self.settings.is_known_service:
            self._found.sees = await sees(self)
            if self._found.sees is False:
                self.tell(errors.cannot_see(self.settings.label))

    async def survey(self, *, load: bool = True) -> Survey:
        """Ask the server about itself. Raises `ModelError` if it clearly cannot answer."""
        found = await survey(self._client, self.settings, load=load)
        found.context = found.context or self._found.context  # it is unloaded for now
        found.sees = self._found.sees if found.sees is None else found.sees
        self._found = found
        if found.sees is False:
            self.tell(errors.cannot_see(self.settings.label))
        return found

    def capacity(self) -> Capacity:
        kind, context = self._found.kind, self._found.context
        if kind == "ollama":  # which drops what does not fit, and says nothing
            context = context or _OLLAMA_LEAST_CONTEXT
        pictures = 1 if "pictures" in self._features.refused else self._most_pictures
        is_gemini_3 = re.search(r"gemini-(?![12]\b)", self.settings.name.lower())
        return Capacity(
            context and max(context - self._chat.token_limit(Request(())), context // 2),
            0 if self._found.sees is False else pictures,
            _GEMINI_PICTURE_TOKENS if is_gemini_3 else None,
            one_at_a_time=kind in ("ollama", "llama-server", "lm-studio"),
        )

    def can_spare(self) -> bool:
        return self._client.rate_limits.can_spare()

    def forget(self) -> None:
        self._originals.clear()
        self._client.hang_up()

    async def stream(self, request: Request) -> AsyncGenerator[str | Finished, None]:
        doubted: dict[Feature, HttpError] = {}
        while True:
            form = self._form(request, self._features.refused | doubted.keys())
            has_started = False
            try:
                async with contextlib.aclosing(self._ask(request, form)) as pieces:
                    async for piece in pieces:
                        if not has_started:
                            has_started = True
                            self._learn_from_success(request, form, doubted)
                        yield piece
                return
            except HttpError as error:
                fault = errors.explain(self.settings, error)
                if not has_started and self._give_up_parameters(error, form):
                    continue
                if fault.fault == "too_many_pictures" and error.status != 413:
                    sent = len(pictures_in(request.parts()))
                    self._most_pictures = errors.picture_limit(error, sent)
                unclear = isinstance(fault, errors.Unexplained)
                suspect = self._features.suspect(error, form.uses, unclear=unclear)
                if unclear and request.rounds and "tools" in form.uses:
                    suspect = suspect or "tools"  # it may refuse another model's calls
                if has_started or not suspect or error.status == 429:
                    raise fault from None
                doubted[suspect] = error

    async def _ask(self, request: Request, form: _Form) -> AsyncGenerator[str | Finished, None]:
        events = self._client.events(
            form.path,
            form.body,
            tokens=estimate_tokens(request.parts()) + form.parameters.token_limit(request),
            # Drafts come several a second, and the last one needs a connection that is open.
            run_out=request.draft and self.settings.is_hosted,
        )
        texts = self._reader.read(events, form.answer, request, form.parameters)
        async with contextlib.aclosing(events), contextlib.aclosing(texts):
            async for text in texts:
                yield text
        truncated = form.answer.finish == "length"
        calls = form.answer.calls() if "tools" in form.uses and not truncated else ()
        if calls:
            self._originals[form.path, calls] = form.answer.items
            if len(self._originals) > _ROUNDS_KEPT:
                del self._originals[next(iter(self._originals))]
        yield Finished(self.settings.name, form.answer.usage, truncated, calls=calls)

    def _form(self, request: Request, unused: set[Feature]) -> _Form:
        request = features.without(unused, request)
        on_responses = bool(request.tools or request.rounds) and "responses" not in unused
        on_responses &= "tools" not in unused
        if request.rounds and not (request.tools or on_responses):
            request = features.rounds_as_text(request)
        marked = any(message.breakpoints for message in request.messages)
        parameters = self._responses if on_responses else self._chat
        needs: dict[Feature, object] = {
            # With no breakpoints, a summary is spared the surcharge for being written to the cache.
            "breakpoints": marked or request.purpose == "summary",
            "responses": on_responses,
            "guesses": parameters.guesses(),
            "system": not self.settings.is_like_openai and request.messages[0].role == "system",
            "pictures": not self.settings.is_known_service
            and len(pictures_in(request.parts())) > 1,
            "tools": request.tools,
        }
        uses = [feature for feature, needed in needs.items() if needed and feature not in unused]
        body: dict[str, Any] = {}
        if "breakpoints" in uses:
            body["prompt_cache_options"] = {"mode": "explicit"}
        if self._found.slots > 1:
            # Left to choose, llama-server reads the whole prompt again in another slot whenever
            # a cancelled request still holds the usual one.
            body["id_slot"] = int(request.purpose == "summary")
        body |= parameters.fields(request, guessing="guesses" in uses)
        if on_responses:
            body |= responses.prompt(request, self._originals)
            return _Form(responses.PATH, body, parameters, responses.ResponsesAnswer(), uses)
        body |= chat.prompt(request, self._originals, in_parts=self.settings.is_like_openai)
        return _Form(chat.PATH, body, parameters, chat.ChatAnswer(), uses)

    def _learn_from_success(
        self, request: Request, form: _Form, doubted: dict[Feature, HttpError]
    ) -> None:
        """Only the last thing left out is sure to have mattered. The others get another try."""
        self._features.worked(form.uses)
        if doubted:
            feature, error = doubted.popitem()
            if feature == "tools" and request.rounds:
                return
            if self._features.blame(feature, error) and feature in _NOTICES:
                self.tell(_NOTICES[feature].format(self.settings.label))

    def _give_up_parameters(self, error: HttpError, form: _Form) -> bool:
        named = errors.rejected_parameters(error, form.body.keys())
        given_up = [name for name in named if form.parameters.give_up(name, form.body[name])]
        for name in {"temperature", "reasoning_effort"}.intersection(given_up):
            if getattr(self.settings, name) == form.body[name]:
                self.tell(f"{self.settings.label} rejects this {name}, so the setting is not used.")
        return bool(given_up)
