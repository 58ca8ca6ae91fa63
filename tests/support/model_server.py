"""An OpenAI-compatible server on loopback, with the benchmark's pace and switchable faults.

async with ModelServer(INSTANT, reply=lambda call: "Hello.") as server:
    settings = ModelSettings(base_url=server.url)
    server.fail("server_error", times=2)
    ...
    assert server.calls[-1].pictures
"""

import asyncio
import base64
import inspect
import io
import itertools
import json
import math
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from aiohttp import web
from PIL import Image

from tests.support.model_events import ChatEvents, ResponsesEvents, as_chat_messages


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    first_token: float = 0.5
    per_billed_token: float = 0.0001
    per_word: float = 1 / 45
    spread: float = 0
    """The standard deviation of the logarithm of `first_token`, which is then the median."""

    def scaled(self, factor):
        seconds = self.first_token, self.per_billed_token, self.per_word
        return Pace(*(factor * each for each in seconds), self.spread)


PROFILE = Pace()
INSTANT = PROFILE.scaled(0)
VARYING = Pace(spread=0.5)
"""An assumed shape for a hosted model: one first token in twenty takes over 1.1 s."""

_LIMITS = ("max_completion_tokens", "max_tokens", "max_output_tokens")
_LEAST_CACHED = 1024
_PREFIXES_KEPT = 20_000

# Status, type, code and message.
REJECTIONS = {
    "server_error": (503, "server_error", None, "The server is overloaded."),
    "rate_limit": (429, "requests", "rate_limit_exceeded", "Rate limit reached."),
    "billing": (429, "insufficient_quota", "credit_balance_exhausted", "No credit is left."),
    "bad_key": (401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    "retired": (404, "invalid_request_error", "model_not_found", "The model does not exist."),
    "overflow": (400, "invalid_request_error", "context_length_exceeded", "The input is too long."),
    "too_many_pictures": (400, "BadRequestError", 400, "At most 1 image(s) may be provided."),
    "blocked_prompt": (400, None, "content_filter", "The prompt was filtered."),
}
BEFORE_TEXT = ("stall", "empty", "refusal")
AFTER_TEXT = ("cut", "malformed", "early_end", "content_filter", "error_event", "stall_midway")
FAULTS = (*REJECTIONS, *BEFORE_TEXT, *AFTER_TEXT)

_SENTENCES = (
    "That {} {} {} really {} today.",
    "A {} {} often {} {} indoors.",
    "Which {} {} {} most {}?",
)
_WORDS = (
    "little bright curious quiet simple clever gentle modern sturdy playful handy".split(),
    "idea story detail habit project picture journey garden puzzle hobby lesson plan gift".split(),
    "sounds seems looks feels appears stays remains".split(),
    "lovely useful cheerful special familiar charming pleasant unusual sensible exciting friendly "
    "peaceful striking welcome splendid relaxing inviting".split(),
)
"""The lengths have no common factor, so 17,017 replies pass before a sentence comes again."""


class Calls:
    """A reply that calls tools: `Calls(("book", {"day": "Friday"}), text="One moment.")`."""

    def __init__(self, *calls, text=""):
        self.text = text
        self.calls = [
            (name, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for name, arguments in calls
        ]


@dataclass
class Call:
    """One request for a completion."""

    number: int
    at: float
    """By the loop's clock."""
    time: float
    """In Unix seconds."""
    body: dict = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    port: int
    """The client's, which tells connections apart."""
    pictures: list[bytes] = field(repr=False)
    prompt_tokens: int
    cached_tokens: int
    """Those of the prompt's tokens that an earlier request began with too."""
    fault: str | None = None
    sent: str = ""
    cancelled: bool = False
    done: bool = False

    @property
    def billed_tokens(self):
        return round(self.prompt_tokens - 0.9 * self.cached_tokens)

    @property
    def api(self):
        return "responses" if "input" in self.body else "chat"

    @property
    def messages(self):
        """In the form of Chat Completions, whichever the API."""
        return as_chat_messages(self.body)

    @property
    def tools(self):
        """The names of those on offer."""
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def results(self):
        """What the tools have returned in this turn."""
        return [text_of(message) for message in self.messages if message["role"] == "tool"]

    @property
    def text(self):
        """All the text of the prompt."""
        return "\n".join(map(text_of, self.messages))

    @property
    def last_text(self):
        return text_of(self.messages[-1])

    @property
    def is_summary(self):
        return text_of(self.messages[0]).startswith("Summarise")


def _parts(message):
    content = message["content"] or ""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(message):
    return "\n".join(part["text"] for part in _parts(message) if part["type"] == "text")


def _picture_tokens(jpeg):
    width, height = Image.open(io.BytesIO(jpeg)).size
    return math.ceil(math.ceil(width / 32) * math.ceil(height / 32) * 1.2)


def varied_reply(call):
    if call.is_summary:
        return "A person stands in a bright room and chats with the robot."
    return " ".join(
        sentence.format(*(words[(call.number + 3 * place) % len(words)] for words in _WORDS))
        for place, sentence in enumerate(_SENTENCES)
    )


class _PromptCache:
    """Knows each prefix of whole parts that recent requests had."""

    def __init__(self):
        self._prefixes = {}

    def read(self, body):
        """The prompt's tokens, its cached tokens and its pictures."""
        prefix, tokens, cached, pictures = 0, 0, 0, []
        tools = [{"role": "tools", "content": json.dumps(each)} for each in body.get("tools", ())]
        for message in tools + as_chat_messages(body):
            for part in _parts(message):
                if part["type"] == "text":
                    tokens += len(content := part["text"]) / 4
                else:
                    content = part["image_url"]["url"]
                    pictures.append(base64.b64decode(content.partition(",")[2]))
                    tokens += _picture_tokens(pictures[-1])
                prefix = hash((prefix, message["role"], content))
                if self._prefixes.pop(prefix, False) and tokens >= _LEAST_CACHED:
                    cached = tokens
                self._prefixes[prefix] = True
        while len(self._prefixes) > _PREFIXES_KEPT:
            del self._prefixes[next(iter(self._prefixes))]
        return math.ceil(tokens), math.ceil(cached), pictures


def _error(status, kind, code, message, param=None, headers=None):
    error = {"message": message, "type": kind, "code": code, "param": param}
    return web.json_response({"error": error}, status=status, headers=headers)


class ModelServer:
    """Its attributes may be changed while it runs.

    `reply(call)` gives the text or `Calls`, and may be async, so as to delay or hold an answer.
    """

    def __init__(self, pace=PROFILE, *, reply=varied_reply, port=0, api_key=None, seed=0):
        self.pace, self.reply, self.port, self.api_key = pace, reply, port, api_key
        self.calls: list[Call] = []
        self.lookups = []
        """The headers and client's port of each request to /models."""
        self.sight = lambda body: "Yellow."
        """Answers the test of its sight at start-up, which is not among the `calls`."""
        self.models = ["gpt-6-luna"]
        self.shutdown_date = None
        self.max_pictures = self.max_prompt_tokens = math.inf
        self.rejected_parameters = set()
        self.retry_after = 1
        self.objection = lambda call: None
        """It may give a status and a body with which to refuse the call."""
        self.headers = {}
        """More headers for each answer."""
        self.pages = {}
        """More paths, such as a server's own `/props`, and what each gives."""
        self.on_event = lambda event: None
        self.embed = lambda text: [float(len(text)), 1.0]
        self.flags = lambda text: False
        """Whether /moderations flags a text. It may be async."""
        self._numbers = itertools.count()
        self._cache, self._random = _PromptCache(), random.Random(seed)
        self.heal()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def fail(self, fault, *, times=math.inf, after_words=9, when=lambda call: True):
        """Give one of `FAULTS` to the next calls. Those of `AFTER_TEXT` come `after_words`."""
        assert fault in FAULTS, fault
        self._fault, self._times, self._after_words, self._when = fault, times, after_words, when

    def heal(self):
        self._fault, self._times = None, 0

    async def __aenter__(self):
        app = web.Application(client_max_size=100_000_000)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/v1/responses", self._complete)
        app.router.add_post("/v1/embeddings", self._embed)
        app.router.add_post("/v1/moderations", self._moderate)
        app.router.add_get("/v1/models", self._look_up)
        app.router.add_get("/v1/models/{name:.+}", self._look_up)
        app.router.add_route("*", "/{path:.*}", self._page)
        self._runner = web.AppRunner(
            app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def _has_bad_key(self, request):
        return self.api_key and request.headers.get("Authorization") != f"Bearer {self.api_key}"

    async def _look_up(self, request):
        self.lookups.append((request.headers, request.transport.get_extra_info("peername")[1]))
        if request.path in self.pages:
            return await self._page(request)
        if self._has_bad_key(request) or (self._fault == "bad_key" and self._times):
            return _error(*REJECTIONS["bad_key"])
        about = {"object": "model", "created": 0, "owned_by": "tests"}
        about["shutdown_date"] = self.shutdown_date
        if (name := request.match_info.get("name")) is None:
            data = [about | {"id": name} for name in self.models]
            return web.json_response({"object": "list", "data": data})
        if name not in self.models:
            return _error(*REJECTIONS["retired"])
        return web.json_response(about | {"id": name})

    async def _page(self, request):
        if request.path not in self.pages:
            raise web.HTTPNotFound
        return web.json_response(self.pages[request.path])

    async def _embed(self, request):
        if self._has_bad_key(request):
            return _error(*REJECTIONS["bad_key"])
        data = [
            {"object": "embedding", "index": index, "embedding": list(map(float, self.embed(text)))}
            for index, text in enumerate((await request.json())["input"])
        ]
        return web.json_response({"object": "list", "data": data})

    async def _moderate(self, request):
        if self._has_bad_key(request):
            return _error(*REJECTIONS["bad_key"])
        flagged = self.flags((await request.json())["input"])
        flagged = await flagged if inspect.isawaitable(flagged) else flagged
        return web.json_response({"results": [{"flagged": bool(flagged)}]})

    async def _complete(self, request):
        if b"Name the colour of the circle" in await request.read():
            return self._show_sight(await request.json())
        call = await self._log(request)
        try:
            for name in self.rejected_parameters & call.body.keys():
                call.fault = "rejected_parameter"
                return _error(400, None, None, f"Unsupported parameter: '{name}'.", name)
            if objection := self.objection(call):
                call.fault = "objection"
                return web.json_response(objection[1], status=objection[0])
            call.fault = self._fault_for(call, request)
            if call.fault in REJECTIONS:
                wait = {"Retry-After": str(self.retry_after)} if call.fault == "rate_limit" else {}
                return _error(*REJECTIONS[call.fault], headers=wait)
            response = web.StreamResponse(headers=self.headers)
            response.content_type = "text/event-stream"
            try:
                await response.prepare(request)
                await self._stream(call, request, response)
            except ConnectionError:
                call.cancelled = True
            return response
        except asyncio.CancelledError:
            call.cancelled = True
            raise
        finally:
            call.done = True

    def _show_sight(self, body):
        answer = self.sight(body)
        if isinstance(answer, str):
            answer = {"choices": [{"message": {"content": answer}}]}
        return web.json_response(answer, status=400 if "error" in answer else 200)

    async def _log(self, request):
        at, unix_time = asyncio.get_running_loop().time(), time.time()
        port = request.transport.get_extra_info("peername")[1]
        body = await request.json()
        tokens, cached, pictures = self._cache.read(body)
        number = next(self._numbers)
        self.calls.append(
            Call(number, at, unix_time, body, request.headers, port, pictures, tokens, cached)
        )
        return self.calls[-1]

    def _fault_for(self, call, request):
        if self._has_bad_key(request):
            return "bad_key"
        if len(call.pictures) > self.max_pictures:
            return "too_many_pictures"
        if call.prompt_tokens > self.max_prompt_tokens:
            return "overflow"
        if self._times > 0 and self._when(call):
            self._times -= 1
            return self._fault
        return None

    async def _stream(self, call, request, response):
        async def send(*events):
            for event in events:
                self.on_event(event)
                await response.write(f"data: {json.dumps(event)}\n\n".encode())

        wire = (ResponsesEvents if call.api == "responses" else ChatEvents)(call)
        words, calls = await self._answer_for(call)
        limit = next((call.body[name] for name in _LIMITS if name in call.body), math.inf)
        first_token = self.pace.first_token * self._random.lognormvariate(0, self.pace.spread)
        start = call.at + first_token + self.pace.per_billed_token * call.billed_tokens
        finish = "content_filter" if call.fault == "content_filter" else "stop"
        await send(*wire.opening())
        for index, word in enumerate(words):
            if call.sent and len(call.sent + word) / 4 > limit:
                finish = "length"
                break
            await _sleep_until(start + index * self.pace.per_word)
            await send(*wire.text(word))
            call.sent += word
        if calls:
            await _sleep_until(start + (len(words) + 5 * len(calls)) * self.pace.per_word)
            await send(*wire.calls(calls))

        match call.fault:
            case "stall" | "stall_midway":
                while True:
                    await response.write(b": keep-alive\n\n")
                    await asyncio.sleep(0.2)
            case "cut":
                return request.transport.close()
            case "malformed":
                return await response.write(b'data: {"choices": [{"del\n\n')
            case "error_event":
                return await send(*wire.error("The server failed."))
            case "early_end":
                return None
            case "refusal":
                await send(*wire.refusal("I cannot help with that."))
        await send(*wire.ending(finish))
        return await response.write(wire.last_line)

    async def _answer_for(self, call):
        """Its words, and the tools that it calls."""
        if call.fault in BEFORE_TEXT:
            return [], ()
        reply = self.reply(call)
        reply = await reply if inspect.isawaitable(reply) else reply
        text, calls = (reply.text, reply.calls) if isinstance(reply, Calls) else (reply, ())
        words = re.findall(r"\s*\S+", text)
        return (words[: self._after_words], ()) if call.fault in AFTER_TEXT else (words, calls)


async def _sleep_until(moment):
    await asyncio.sleep(moment - asyncio.get_running_loop().time())
