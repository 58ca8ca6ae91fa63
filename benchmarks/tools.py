"""What a call to an instant tool costs, from each source, with a small and a large result.

python -m benchmarks.tools
"""

import asyncio
import statistics
import sys
import time

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.running import until
from tests.support.toolbox import toolbox

MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("benchmark")
@server.tool(structured_output=False)
def over_mcp(size: int) -> str:
    return "x" * size
server.run()
"""


def in_a_thread(size: int):
    """Give that many characters."""
    return "x" * size


async def answer(request):
    return web.Response(text="x" * (await request.json())["size"])


async def main():
    async with RawTestServer(answer) as server:
        http = {"post": str(server.make_url("/")), "description": "Give that many characters."}
        http["parameters"] = {"size": {"type": "integer"}}
        mcp = {"command": [sys.executable, "-c", MCP_SERVER]}
        async with toolbox(in_a_thread, over_http=http, server=mcp) as call:
            await until(lambda: "over_mcp" in call.names)
            for name in call.names:
                for size in (100, 1_000_000):
                    seconds = []
                    for _ in range(50):
                        began = time.perf_counter()
                        assert (await call(name, size=size)).ok
                        seconds.append(time.perf_counter() - began)
                    print(f"{name}, {size:,} characters: {1e3 * statistics.median(seconds):.1f} ms")


if __name__ == "__main__":
    asyncio.run(main())
