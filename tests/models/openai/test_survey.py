"""What each kind of server tells of its model at start-up."""

import pytest

from robot_controller.models.base import Capacity
from tests.support.asking import ask, notices, question, supervised


def listing(owner, **about):
    return {"/v1/models": {"data": [{"id": "m", "owned_by": owner, **about}]}}


def ollama(sees):
    return listing("library") | {
        "/api/show": {"capabilities": ["completion", *["vision"] * sees]},
        "/api/ps": {"models": [{"name": "m:latest", "context_length": 8150}]},
    }


def llama_server(sees):
    settings = {"default_generation_settings": {"n_ctx": 8150}, "total_slots": 4}
    return listing("llamacpp") | {"/props": settings | {"modalities": {"vision": sees}}}


def lm_studio(sees):
    about = {"id": "m", "type": "vlm" if sees else "llm", "loaded_context_length": 8150}
    return listing("organization_owner") | {"/api/v0/models": {"data": [about]}}


@pytest.mark.parametrize("pages", [ollama, llama_server, lm_studio])
@pytest.mark.parametrize("sees", [True, False])
async def test_a_server_on_any_port_tells_its_context_and_whether_it_sees(server, pages, sees):
    server.pages = pages(sees)
    async with supervised(server.url, name="m") as (model, _, events):
        assert model.capacity() == Capacity(8000, None if sees else 0, one_at_a_time=True)
        assert ["cannot see" in text for text in notices(events)] == [True] * (not sees)
    assert server.calls == []


@pytest.mark.parametrize(
    ("pages", "settings", "expected"),
    [
        (listing("vllm", max_model_len=8150), {"name": "m"}, Capacity(8000)),
        ({}, {"provider": "ollama"}, Capacity(4096 - 150, one_at_a_time=True)),
        ({}, {"provider": "gemini", "name": "gemini-3.5-flash"}, Capacity(picture_tokens=1120)),
        ({}, {"provider": "gemini", "name": "gemini-2.5-flash"}, Capacity()),
        ({"/v1/models": {"data": None}}, {}, Capacity()),
    ],
)
async def test_the_capacity_of_other_servers(server, pages, settings, expected):
    server.pages = pages
    async with supervised(server.url, **settings) as (model, _, _):
        assert model.capacity() == expected


def answering(text, picture_tokens):
    def sight(body):
        tokens = 40 + picture_tokens * ("image_url" in str(body))
        usage = {"prompt_tokens": tokens, "completion_tokens": 1}
        return {"choices": [{"message": {"content": text}}], "usage": usage}

    return sight


@pytest.mark.parametrize(
    ("sight", "sees"),
    [
        (answering("Red.", 0), False),
        (lambda body: "Red.", False),
        (lambda body: {"error": "m is not a multimodal model"}, False),
        (answering("Orange.", 64), True),
        (answering("Yellow.", 0), True),
        (answering("", 0), True),
        (lambda body: {"error": "Oops"}, True),
    ],
)
async def test_a_server_that_does_not_tell_whether_it_sees_is_shown_a_picture(server, sight, sees):
    server.sight = sight
    async with supervised(server.url) as (model, bus, events):
        assert (model.capacity().pictures, bus.health["model"].ok) == (None if sees else 0, True)
        assert ["cannot see" in text for text in notices(events)] == [True] * (not sees)


async def test_reasoning_that_leaks_in_the_test_of_sight_never_reaches_a_visitor(server):
    server.sight = lambda body: "They want a colour. " * 20 + "</think> Yellow."
    server.reply = lambda call: "They greet me. </think> Hi!"
    async with supervised(server.url) as (model, _, _):
        assert ((await ask(model))[0], model.capacity().pictures) == (" Hi!", None)


@pytest.mark.parametrize("provider", ["azure", "gemini", "llama-server"])
async def test_no_picture_is_spent_on_a_server_whose_sight_is_known(server, provider):
    server.pages, server.sight = llama_server(True), (shown := []).append
    async with supervised(server.url, provider=provider):
        assert shown == []


async def test_replies_keep_to_one_slot_of_llama_server_and_summaries_to_another(server):
    server.pages = llama_server(True)
    async with supervised(server.url) as (model, _, _):
        for purpose in ("summary", "reply", "reply"):
            await ask(model, question(purpose=purpose))
    assert [call.body["id_slot"] for call in server.calls] == [1, 0, 0]
