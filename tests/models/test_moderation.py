import asyncio

from robot_controller.config.model import ModelSettings
from robot_controller.events import EventBus
from robot_controller.models.moderation import Moderator
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import running


async def test_flagged_and_unchecked_sentences_are_not_allowed():
    async with ModelServer(INSTANT) as server:
        server.flags = lambda text: "rude" in text
        moderator = Moderator(ModelSettings(base_url=server.url), bus := EventBus(), seconds=30)
        async with running(moderator.run()):
            assert [await moderator.allows(text) for text in ("kind", "rude")] == [True, False]
            server.api_key = "another"
            assert not await moderator.allows("kind")
            assert "API key" in bus.health["moderation"].detail
            server.api_key = None
            assert await moderator.allows("kind") and bus.health["moderation"].ok


async def test_a_stalled_service_is_given_up_on():
    async with ModelServer(INSTANT) as server:
        server.flags = lambda text: asyncio.Event().wait()
        moderator = Moderator(ModelSettings(base_url=server.url), bus := EventBus(), seconds=0.05)
        async with running(moderator.run()):
            assert not await moderator.allows("kind")
    assert "no answer in time" in bus.health["moderation"].detail
