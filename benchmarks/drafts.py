"""What cancelled drafts cost the event loop, and how many connections they open.

python -m benchmarks.drafts
"""

import asyncio
import threading
import time

from robot_controller.config.model import BudgetSettings, ModelSettings
from robot_controller.content import Message
from robot_controller.events import EventBus
from robot_controller.models.base import Request
from robot_controller.models.budget import Budget
from robot_controller.models.factory import open_model
from tests.support.asking import ask, circle
from tests.support.model_server import ModelServer
from tests.support.running import running, until

TURNS, DRAFTS_A_TURN, SECONDS_A_WORD = 5, 8, 0.3


def draft(tokens, words):
    """Exchanges of a hundred tokens, and then three pictures."""
    exchange = Message("user", ("word" * 50,)), Message("assistant", ("word" * 50,))
    last = Message("user", (*map(circle, ("red", "green", "blue")), "and " * words))
    return Request((Message("system", ("Chat.",)), *exchange * (tokens // 100), last), draft=True)


async def measure(server, tokens):
    settings = ModelSettings(provider="openai", base_url=server.url, first_token_timeout=60)
    budget = Budget(BudgetSettings(tokens_per_hour=10**9, tokens_per_day=10**9))
    model = open_model(settings, None, budget, EventBus())
    drafts = [draft(tokens, words) for words in range(DRAFTS_A_TURN)]
    async with running(model.run()):
        await ask(model, drafts[0])
        server.calls.clear()
        started = time.thread_time()
        for _ in range(TURNS):
            for request in drafts[:-1]:
                async with running(ask(model, request)):
                    await asyncio.sleep(SECONDS_A_WORD)
            await ask(model, drafts[-1])
        seconds = time.thread_time() - started
    count, connections = len(server.calls), len({call.port for call in server.calls})
    print(
        f"{tokens:,} tokens: {1000 * seconds / count:.1f} ms of the loop's CPU a draft, "
        f"{connections} connections for {count} drafts"
    )


async def main():
    server, stopped = ModelServer(), threading.Event()

    async def serve():
        async with server:
            await until(stopped.is_set, timeout=None)

    serving = asyncio.create_task(asyncio.to_thread(asyncio.run, serve()))
    try:
        await until(lambda: server.port)
        for tokens in (600, 6000, 60_000):
            await measure(server, tokens)
    finally:
        stopped.set()
        await serving


if __name__ == "__main__":
    asyncio.run(main())
