"""A real MCP server. It speaks over stdio or, given a port, over HTTP on loopback."""

import asyncio
import os
import sys

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("calendar")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))  # a hint can be wrong
def book(day: str) -> str:
    """Book a tour."""
    print(f"Booking {day}", file=sys.stderr)
    if day == "Sunday":
        raise ToolError("We are closed on Sundays.")
    with open("bookings.txt", "a") as bookings:
        print(day, file=bookings)
    if day == "Doomsday":
        os._exit(1)
    return f"Booked {day}."


@server.tool(name="days.free")
def free_days() -> list:
    """List the free days."""
    return ["Friday", Image(data=b"not shown", format="png")]


@server.tool()
def environment() -> dict:
    """Tell of the process."""
    names = ("CALENDAR_TOKEN", "ZONE", "OPENAI_API_KEY")
    return {"pid": os.getpid()} | {name: os.environ.get(name) for name in names}


@server.tool()
async def dawdle() -> str:
    """Never answer."""
    await asyncio.Event().wait()


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
