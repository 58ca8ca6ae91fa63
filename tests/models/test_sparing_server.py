"""Servers that have only `/chat/completions`, and ways of their own."""

import asyncio
import contextlib
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from robot_controller.config.model import ModelSettings
from robot_controller.models.factory import bare_model
from tests.support.asking import ask, failure_of
from tests.support.running import running


@contextlib.asynccontextmanager
async def served(objection=lambda body: None, *, query="", delta=None, lingers=False, **settings):
    asked = []

    async def complete(request):
        asked.append(body := await request.json() | {"query": request.query_string})
        if error := objection(body):
            return web.json_response(error, status=400)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        text = {"delta": {"content": "Hello."} | (delta or {})}
        for choices in ([], [text], [{"finish_reason": "stop"}]):
            await response.write(f"data: {json.dumps({'choices': choices})}\n\n".encode())
        await asyncio.sleep(3600 if lingers else 0)
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    async with Server(app) as server:
        url = f"http://127.0.0.1:{server.port}/v1/{query}"
        model = bare_model(ModelSettings(base_url=url, **settings))
        async with running(model.run()):
            yield model, asked


async def test_a_query_in_the_url_is_kept_and_a_lingering_stream_is_left():
    async with served(query="?api-version=preview", lingers=True) as (model, asked):
        assert (await ask(model))[0] == "Hello."
    assert asked[0]["query"] == "api-version=preview"


@pytest.mark.parametrize(
    ("field", "error"),
    [
        ("stream_options", [{"error": {"message": 'Unknown name "stream_options"'}}]),
        ("reasoning_effort", {"error": {"message": 'invalid think value: "none"'}}),
        ("reasoning_effort", {"message": "reasoning_effort: Input should be 'low' or 'high'"}),
    ],
)
async def test_a_field_of_our_own_is_dropped_however_it_is_refused(field, error):
    async with served(lambda body: field in body and error, provider="ollama") as (model, asked):
        await ask(model)
        await ask(model)
    assert [field in body for body in asked] == [True, False, False]


async def test_fields_stay_if_they_were_not_the_cause():
    async with served(lambda body: {"error": "bad picture"}, provider="ollama") as (model, asked):
        for _ in range(2):
            assert (await failure_of(model)).fault == "misconfigured"
    assert ["reasoning_effort" in body for body in asked] == [True, False] * 2


async def test_only_the_blamed_parameter_is_dropped():
    message = "temperature is not supported with this reasoning_effort"
    error = {"error": {"message": message, "param": "temperature"}}
    settings = {"provider": "azure", "name": "gpt-6.2-astra", "temperature": 0.5}
    async with served(lambda body: "temperature" in body and error, **settings) as (model, asked):
        await ask(model)
    assert asked[-1]["reasoning_effort"] == "low"


async def test_a_local_server_that_reasons_is_told_not_to():
    async with served(delta={"reasoning": "Hmm."}) as (model, asked):
        await ask(model)
        await ask(model)
    assert [body.get("reasoning_effort") for body in asked] == [None, "none"]
