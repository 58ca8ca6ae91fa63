import pytest

from robot_controller.config.model import ModelSettings
from robot_controller.models.base import ModelError
from robot_controller.models.embeddings import Embedder
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import running


async def test_each_text_gets_its_vector_in_order_or_the_cause_is_named():
    async with ModelServer(INSTANT) as server:
        embedder = Embedder(ModelSettings(base_url=server.url), "small")
        async with running(embedder.run()):
            vectors = await embedder.embed(["x" * length for length in range(1, 101)])
            assert vectors == [[length, 1] for length in range(1, 101)]
            assert await embedder.embed([]) == []
            server.api_key = "another"
            with pytest.raises(ModelError, match="API key for small"):
                await embedder.embed(["x"])
