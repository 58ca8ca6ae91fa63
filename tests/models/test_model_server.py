"""The mock server keeps to the profile on which the benchmarks rest."""

from types import SimpleNamespace

from robot_controller.config.model import ModelSettings
from robot_controller.content import Message
from robot_controller.models.base import Request
from robot_controller.models.factory import bare_model
from tests.support.asking import ask, circle
from tests.support.model_server import INSTANT, ModelServer, varied_reply
from tests.support.running import running


async def test_a_long_prefix_of_whole_parts_is_billed_at_a_tenth():
    def prompt(persona_tokens, *parts):
        return Request((Message("system", ("word" * persona_tokens,)), Message("user", parts)))

    red = circle("red")  # 231 tokens
    async with ModelServer(INSTANT) as server:
        model = bare_model(ModelSettings(base_url=server.url))
        async with running(model.run()):
            for request in (
                prompt(1000, "What"),
                prompt(1000, "When"),
                prompt(1000, red, "What"),
                prompt(1000, red, "What now"),
            ):
                _, finished = await ask(model, request)
    assert [call.billed_tokens for call in server.calls] == [1001, 1001, 1232, 125]
    assert finished.usage.cached_tokens == 1231


def test_no_sentence_is_said_twice_and_the_first_has_seven_words():
    replies = [varied_reply(SimpleNamespace(number=n, is_summary=False)) for n in range(5000)]
    sentences = [each for reply in replies for each in reply.split(". ")]
    assert len(set(sentences)) == 15_000
    assert {len(first.split()) for first in sentences[::3]} == {7}
