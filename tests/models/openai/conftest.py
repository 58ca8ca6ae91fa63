import pytest

from tests.support.model_server import INSTANT, ModelServer


@pytest.fixture
async def server(no_leaked_tasks):
    async with ModelServer(INSTANT, reply=lambda call: "Hello there. How are you?") as server:
        yield server
