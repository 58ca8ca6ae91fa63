"""Conversations with real Ollama and llama-server, whose kind the settings do not name."""

import contextlib

import pytest

from robot_controller import Controller, load_settings
from robot_controller.commands import Hear
from robot_controller.events import Notice, TurnFinished
from robot_controller.models.base import ToolSpec
from tests.support import local_servers
from tests.support.asking import ask, circle, notices, question, supervised
from tests.support.running import running, until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
PATIENT = {"max_tokens": 12, "temperature": 0, "first_token_timeout": 600, "stall_timeout": 120}
COLOUR = "What colour is the circle?"


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    with local_servers.llama_server(tmp_path_factory.mktemp("llama-server")) as settings:
        yield settings | PATIENT


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with local_servers.ollama(tmp_path_factory.mktemp("ollama")) as settings:
        yield settings | PATIENT


async def converse(model, folder, *lines):
    """The turns and notices of a visit in which the camera shows a red circle."""
    (picture := folder / "view.jpg").write_bytes(circle("red").jpeg)
    settings = load_settings(
        robot={"api": "console"},
        camera={"source": str(picture), "timeout": 60},
        web={"enabled": False},
        model=model,
    )
    controller = Controller(settings)
    with controller.events.subscribe(100_000) as events:
        async with controller:
            health = controller.events.health
            await until(lambda: all(x in health and health[x].ok for x in ("model", "camera")), 300)
            for line in lines:
                await controller.send(Hear(text=line))
                await controller.settled()
        seen = events.drain()
    turns = [each for each in seen if isinstance(each, TurnFinished) and each.heard]
    assert [(turn.outcome, turn.fault) for turn in turns] == [("spoken", None)] * len(lines)
    return turns, [each.text for each in seen if isinstance(each, Notice)]


@contextlib.asynccontextmanager
async def model_at(base_url, **settings):
    async with supervised(base_url, **settings, timeout=300) as (model, _, events):
        yield model, events


async def test_llama_server_sees_and_keeps_the_conversation_cached(llama_server, tmp_path):
    turns, told = await converse(llama_server | {"warm": True}, tmp_path, COLOUR, "Is it round?")
    assert "red" in turns[0].spoken.lower()
    assert turns[1].usage.cached_tokens > turns[0].usage.prompt_tokens - 64  # a picture's worth
    assert told == []


async def test_llama_server_reads_a_picture_once_whatever_came_before_the_reply(llama_server):
    async with model_at(**llama_server, warm=True) as (model, _):
        assert model.capacity().tokens == 4096 - 12
        model.warm(question(circle("blue")))
        await local_servers.worked_for(0.5)
        text, after_warming = await ask(model, question(circle("blue"), COLOUR))
        assert "blue" in text.lower()

        async with running(ask(model, question(circle("green"), "What", draft=True))):
            await local_servers.worked_for(0.5)
        text, after_draft = await ask(model, question(circle("green"), COLOUR))
        assert "green" in text.lower()
    assert min(after_warming.usage.cached_tokens, after_draft.usage.cached_tokens) > 64


async def test_ollama_converses_and_its_text_only_model_is_noticed(ollama, tmp_path):
    turns, told = await converse(ollama, tmp_path, "Hello!", "Do you like music?")
    assert all(turn.spoken and turn.model == "smollm2" for turn in turns)
    assert ["cannot see pictures" in text for text in told] == [True]


async def test_ollama_tells_its_context_and_what_it_lacks(ollama):
    async with model_at(**ollama) as (model, events):
        assert (model.capacity().tokens, model.capacity().pictures) == (3072 - 12, 0)
        text, _ = await ask(model, question(tools=(ToolSpec("wave", "Wave.", {"type": "object"}),)))
        assert text and "refuses the tools" in notices(events)[-1]
    async with supervised(ollama["base_url"], name="absent") as (_, bus, _):
        assert "ollama pull absent" in bus.health["model"].detail
