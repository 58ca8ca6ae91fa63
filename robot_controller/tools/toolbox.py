"""All the tools of a controller, with the bounds that hold for every call."""

import asyncio
import functools
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from robot_controller.concurrency import wait_at_most
from robot_controller.config.tools import ToolSettings
from robot_controller.errors import UsageError
from robot_controller.events import EventBus
from robot_controller.models.base import ToolCall, ToolSpec
from robot_controller.tools.base import (
    Breakdown,
    Offer,
    ToolError,
    ToolResult,
    Tools,
    checked_name,
    model_name,
)
from robot_controller.tools.functions import Function, offer_function

if TYPE_CHECKING:
    from robot_controller.tools.mcp import McpServer

MAX_ARGUMENTS = 100_000
_UNKNOWN = "It is unknown whether it took effect. Say so, and do not call it again unasked."


class Toolbox:
    """The tools from the settings and from functions. The constructor raises `UsageError`."""

    def __init__(
        self, settings: Mapping[str, ToolSettings], functions: Iterable[Function], bus: EventBus
    ) -> None:
        self._settings, self._bus = settings, bus
        self._fixed = [offer_function(function) for function in functions]
        self._servers: dict[str, McpServer] = {}
        self._problems: dict[str, str] = {}
        self._asked_for: set[str] = set()
        for name, each in settings.items():
            if each.is_server:
                self._servers[name] = self._server(checked_name(name), each)
            else:
                from robot_controller.tools.http import offer_http

                self._fixed.append(offer_http(name, each))
        names = Counter([*(offer.source for offer in self._fixed), *self._servers])
        if twice := [name for name, count in names.items() if count > 1]:
            raise UsageError(f"Two tools are named {twice[0]}. Rename one.")

    async def run(self) -> None:
        """Keep the MCP servers connected, until cancelled."""
        if self._fixed and not self._servers:
            self._report()
        async with asyncio.TaskGroup() as group:
            for server in self._servers.values():
                group.create_task(server.run())
            await asyncio.Event().wait()

    async def ready(self, seconds: float = 10) -> None:
        """Wait briefly for the MCP servers. The tools of a slower one are offered later."""
        servers = self._servers.values()
        await asyncio.gather(*(wait_at_most(server.tried, seconds) for server in servers))

    def only(self, names: Iterable[str] | None) -> Tools:
        """These tools and servers, or all for None. Raises `UsageError` for a name of neither."""
        if names is None:
            return _Selection(self._offers, self._call)
        wanted = set(names)
        if all(self._settings[name].allow is not None for name in self._servers):
            known = {*self._settings, *(offer.source for offer in self._fixed)}
            known.update(*(each.allow or () for each in self._settings.values()))
            if unknown := wanted - known:
                there_are = ", ".join(sorted(known)) or "none"
                raise UsageError(f"There is no tool {min(unknown)}. There are: {there_are}.")
        self._asked_for |= wanted
        wanted = set(map(model_name, wanted))

        def offers() -> dict[str, Offer]:
            everything = self._offers().items()
            return {n: o for n, o in everything if wanted & {n, o.spec.name, o.source}}

        return _Selection(offers, self._call)

    def _server(self, name: str, settings: ToolSettings) -> "McpServer":
        try:
            from robot_controller.tools.mcp import McpServer
        except ImportError:
            raise UsageError(
                f"tools.{name} is an MCP server, which needs an extra. "
                'In the project\'s folder, run: pip install ".[mcp]"'
            ) from None
        return McpServer(name, settings, functools.partial(self._note, name))

    def _offers(self) -> dict[str, Offer]:
        """By the name that the model uses. Where names clash, a server's goes before its tool's."""
        served = [offer for server in self._servers.values() for offer in server.offers]
        uses = Counter(offer.spec.name for offer in (*self._fixed, *served))
        offers = {offer.spec.name: offer for offer in self._fixed}
        for offer in served:
            name = offer.spec.name
            offers.setdefault(
                model_name(f"{offer.source}_{name}") if uses[name] > 1 else name, offer
            )
        return offers

    async def _call(self, offer: Offer, arguments: str) -> ToolResult:
        if len(arguments) > MAX_ARGUMENTS:
            return ToolResult(False, "It was not run. The arguments are far too long.")
        try:
            text = await _in_time(offer, arguments.strip() or "{}")
            result = ToolResult(True, text.strip() or "Done. It returned nothing.")
        except ToolError as refusal:
            result = ToolResult(False, str(refusal))
        except Breakdown as cause:
            problem = f"The tool {offer.spec.name} failed: {cause}."
            self._note(offer.source, problem)
            unsure = cause.may_have_run and not offer.read_only
            return ToolResult(False, f"{problem} {_UNKNOWN if unsure else 'Nothing was done.'}")
        if result.ok and offer.source not in self._servers:
            self._note(offer.source, None)
        return replace(result, text=_fit_to_pass_on(result.text, offer))

    def _note(self, source: str, problem: str | None) -> None:
        if problem:
            self._problems[source] = problem
        else:
            self._problems.pop(source, None)
        self._report()

    def _report(self) -> None:
        offers, problems = self._offers(), list(self._problems.values())
        if all(server.offers for server in self._servers.values()):
            known = {*offers, *self._servers, *(offer.spec.name for offer in offers.values())}
            unknown = sorted(name for name in self._asked_for if model_name(name) not in known)
            problems += [
                f"The settings ask for a tool {name}, which no server has." for name in unknown
            ]
        self._bus.report("tools", not problems, " ".join(problems) or ", ".join(offers))


@dataclass(frozen=True)
class _Selection:
    """Some of a toolbox's tools. The others cannot be called through it."""

    offers: Callable[[], dict[str, Offer]]
    run: Callable[[Offer, str], Awaitable[ToolResult]]

    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(replace(offer.spec, name=name) for name, offer in self.offers().items())

    def is_read_only(self, name: str) -> bool:
        offer = self.offers().get(name)
        return offer is not None and offer.read_only

    async def call(self, call: ToolCall) -> ToolResult:
        offers = self.offers()
        if call.name not in offers:
            there_are = ", ".join(offers) or "none"
            return ToolResult(False, f"There is no such tool. There are: {there_are}.")
        return await self.run(offers[call.name], call.arguments)


async def _in_time(offer: Offer, arguments: str) -> str:
    try:
        async with asyncio.timeout(offer.timeout):
            return await offer.run(arguments)
    except TimeoutError:
        raise Breakdown(f"no answer came within {offer.timeout:g} s", may_have_run=True) from None


def _fit_to_pass_on(text: str, offer: Offer) -> str:
    for secret in offer.secrets:
        text = text.replace(secret, "(secret)")
    if len(text) > offer.max_result:
        text = f"{text[: offer.max_result]}\n(The rest is left out, since the result is too long.)"
    return text.encode(errors="replace").decode()  # Half an emoji would fail the next request.
