"""An MCP server's tools, over a connection that is made again whenever it is lost."""

import asyncio
import contextlib
import functools
import json
import os
from collections.abc import AsyncIterator, Callable

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from robot_controller.concurrency import BackOff, now, wait_at_most
from robot_controller.config.tools import ToolSettings, origin_of
from robot_controller.errors import first_of, system_reason
from robot_controller.models.base import ToolSpec
from robot_controller.tools.base import Breakdown, Offer, ToolError, model_name
from robot_controller.tools.credentials import headers_of, secrets_of

MAX_TOOLS = 64
_MAX_PAGES = 100
_MAX_DESCRIPTION = 2000
_ANSWER_SECONDS = 60
"""To start and list its tools. A launcher such as `uvx` may first download the server."""
_PROGRAM_CHECK_SECONDS, _URL_CHECK_SECONDS = 2, 20
_STEADY_SECONDS = 30


class McpServer:
    """Its tools stay on offer while it is away, so that the model can say that they fail."""

    def __init__(
        self, name: str, settings: ToolSettings, report: Callable[[str | None], None]
    ) -> None:
        """`report` is given what is wrong, or None, after each attempt and each listing."""
        self._name, self._settings, self._report = name, settings, report
        self._headers = headers_of(name, settings)
        self._secrets = secrets_of(settings, self._headers)
        self._client: Client | None = None
        self._calls = 0
        self._in_doubt = asyncio.Event()
        self._last_status = 200
        self.offers: tuple[Offer, ...] = ()
        self.tried = asyncio.Event()

    async def run(self) -> None:
        back_off = BackOff(0.5, 30)
        while True:
            began = now()
            try:
                await self._serve()
            except Exception as error:  # The library has no one error, and groups them.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError from None
                self._report(f"The MCP server {self._name} {self._explain(first_of(error))}")
            self.tried.set()
            if now() - began > _STEADY_SECONDS:
                back_off.reset()
            await back_off.pause()

    async def _serve(self) -> None:
        """Until it fails. Listing its tools again also shows that it is alive."""
        interval = _URL_CHECK_SECONDS if self._settings.url else _PROGRAM_CHECK_SECONDS
        async with asyncio.timeout(_ANSWER_SECONDS) as deadline, self._connect() as client:
            try:
                while True:
                    self._offer(await _list_tools(client))
                    self._client = client
                    self.tried.set()
                    deadline.reschedule(None)
                    # A server that is busy with a call may answer nothing else.
                    while not await wait_at_most(self._in_doubt, interval) and self._calls:
                        pass
                    self._in_doubt.clear()
                    deadline.reschedule(now() + _ANSWER_SECONDS + self._settings.timeout)
            finally:
                self._client = None

    @contextlib.asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        settings = self._settings
        async with contextlib.AsyncExitStack() as exits:
            if settings.command:
                program, *arguments = settings.command
                env = {name: value.get_secret_value() for name, value in settings.env.items()}
                launch = StdioServerParameters(command=program, args=arguments, env=env)
                # What it prints may quote a visitor.
                unlogged = exits.enter_context(open(os.devnull, "w"))  # noqa: ASYNC230, SIM115
                transport = stdio_client(launch, errlog=unlogged)
            else:
                http = await exits.enter_async_context(await asyncio.to_thread(self._http_client))
                transport = streamable_http_client(str(settings.url), http_client=http)
            # A result that breaks its schema still tells of something that was done.
            client = Client(transport, cache=None, validate_tool_results=False)
            yield await exits.enter_async_context(client)

    def _http_client(self) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:
            self._last_status = response.status_code

        hooks = {"response": [note_status]}
        return httpx2.AsyncClient(headers=self._headers, timeout=None, event_hooks=hooks)

    def _offer(self, listed: list[types.Tool]) -> None:
        settings, tools = self._settings, {each.name: each for each in listed}
        names = sorted(name for name in tools if settings.allow is None or name in settings.allow)
        self.offers = tuple(self._offer_of(tools[name]) for name in names[:MAX_TOOLS])
        read_only = () if isinstance(settings.read_only, bool) else settings.read_only
        problem = None
        if unknown := sorted({*(settings.allow or ()), *read_only} - tools.keys()):
            known = ", ".join(sorted(tools))[:500] or "none"
            problem = f"has no tool {', '.join(unknown)}. It has: {known}."
        elif len(names) > MAX_TOOLS:
            problem = f"has over {MAX_TOOLS} tools. Choose some with tools.{self._name}.allow."
        self._report(problem and f"The MCP server {self._name} {problem}")

    def _offer_of(self, tool: types.Tool) -> Offer:
        settings = self._settings
        spec = ToolSpec(
            model_name(tool.name),
            (tool.description or tool.name)[:_MAX_DESCRIPTION],
            {"type": "object", "properties": {}} | tool.input_schema,
        )
        # Only the settings can declare it: the server's own hint is not a promise.
        declared = settings.read_only
        read_only = declared if isinstance(declared, bool) else tool.name in declared
        run = functools.partial(self._call, tool.name)
        return Offer(
            spec, run, self._name, read_only, settings.timeout, settings.max_result, self._secrets
        )

    async def _call(self, name: str, written: str) -> str:
        try:
            arguments = json.loads(written)
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            raise ToolError("It was not run. The arguments should be a JSON object.")
        if self._client is None:
            raise Breakdown("its server is not connected", may_have_run=False)
        self._calls += 1
        try:
            result = await self._client.call_tool(name, arguments)
        except Exception as error:
            if type(error) is MCPError and error.code == types.INVALID_PARAMS:
                raise ToolError(f"It was refused. {error.message}") from None
            self._in_doubt.set()
            lost = isinstance(error, ConnectionClosedError | SessionNotFoundError)
            cause = "its server went away" if lost else "its server gave no valid answer"
            raise Breakdown(cause, may_have_run=True) from None
        finally:
            self._calls -= 1
        if result.is_error:
            raise ToolError(_text_of(result) or "It failed, and gave no reason.")
        return _text_of(result)

    def _explain(self, error: BaseException) -> str:
        key = f"tools.{self._name}"
        if self._settings.url:
            place = f"at {origin_of(self._settings.url)}"
            if isinstance(error, MCPError) and self._last_status in (401, 403):
                return f"{place} refused the key. Check {key}.key or headers."
            if isinstance(error, httpx2.ConnectError):
                reason = system_reason(error) or "no connection"
                return f"{place} cannot be reached ({reason}). Start it, or check {key}.url."
            return f"{place} does not answer as one. Check that it runs, and {key}.url."
        if isinstance(error, OSError) and error.strerror:
            return f"cannot be started ({error.strerror}). Check {key}.command."
        return f"stopped, or does not answer. Run {key}.command by hand to see why."


async def _list_tools(client: Client) -> list[types.Tool]:
    tools, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _text_of(result: types.CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(map(_part_text, result.content))


def _part_text(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent():
            return part.text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case _:
            return f"({part.type}, which cannot be passed on)"
