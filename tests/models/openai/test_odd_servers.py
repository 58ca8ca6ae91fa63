"""Servers that have only `/chat/completions`, and ways of their own."""

import asyncio
import contextlib
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from robot_controller.config.model import ModelSettings
from robot_controller.events import EventBus
from robot_controller.models.base import ModelError, ToolSpec
from robot_controller.models.factory import bare_model
from tests.support.asking import ask, bare, circle, failure_of, notices, question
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
    assert ["reasoning_effort" in body for body in asked] == [True, False, False] * 2
    assert [body["messages"][0]["role"] for body in asked] == ["system", "system", "user"] * 2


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


@contextlib.asynccontextmanager
async def sending(text, kind="text/event-stream", path="/v1"):
    """A server that gives every request this body."""

    async def respond(request):
        return web.Response(text=text, content_type=kind)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", respond)
    async with Server(app) as server:
        model = bare_model(ModelSettings(base_url=f"http://127.0.0.1:{server.port}{path}"))
        async with running(model.run()):
            yield model


def stream_of(*deltas, end="data: [DONE]\n\n"):
    chunks = ({"choices": [{"delta": delta}]} for delta in deltas)
    return "".join(f"data: {json.dumps(each, ensure_ascii=False)}\n\n" for each in chunks) + end


THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Count them."}]}
NO = {"content": [THOUGHT, {"type": "text", "text": "No"}]}
SEATS = {"content": " seats\u2028remain."}
WHOLE = {"choices": [{"message": {"content": "No seats\u2028remain."}}]}


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (stream_of(NO, SEATS), "text/event-stream"),
        (stream_of(NO, SEATS).replace("\n", "\r\n"), "application/json"),
        (json.dumps(WHOLE), "application/json"),
    ],
)
async def test_the_whole_answer_is_read_in_each_of_its_shapes(body, kind):
    async with sending(body, kind) as model:
        text, finished = await ask(model)
    assert (text, finished.truncated) == ("No seats\u2028remain.", False)


@pytest.mark.parametrize(
    ("body", "kind", "path", "advice"),
    [
        (stream_of(NO, SEATS, end=""), "text/event-stream", "/v1", "cut off"),
        (stream_of({"content": [{"words": "No"}]}, SEATS), "text/event-stream", "/v1", "a form"),
        ('{"response": "No seats remain."}', "application/json", "/v1", "a form"),
        ('{"error": "Unexpected endpoint or method."}', "application/json", "", "end in /v1"),
        ('{"error": {"code": "insufficient_quota"}}', "application/json", "/v1", "no credit"),
        ("<html>Please log in</html>", "text/html", "/v1", "Check base_url"),
    ],
)
async def test_what_is_no_whole_answer_is_reported(body, kind, path, advice):
    async with sending(body, kind, path) as model:
        assert advice in str(await failure_of(model))


async def test_calls_without_an_index_or_an_id_stay_apart():
    def call(day):
        return {"tool_calls": [{"function": {"name": "book", "arguments": {"day": day}}}]}

    async with sending(stream_of(call(1), call(2))) as model:
        _, finished = await ask(model, question(tools=(ToolSpec("book", "Book.", {}),)))
    assert [each.arguments for each in finished.calls] == ['{"day": 1}', '{"day": 2}']
    assert len({each.id for each in finished.calls}) == 2


TWO_PICTURES = question(circle("red"), circle("blue"), "And now?")


@pytest.mark.parametrize("status", [400, 500])
async def test_after_an_unexplained_rejection_one_picture_is_tried_and_remembered(server, status):
    server.objection = lambda call: len(call.pictures) > 1 and (status, {"error": "Oops"})
    with (bus := EventBus()).subscribe() as events:
        async with bare(server, bus) as model:
            for _ in range(3):
                server.calls.clear()
                await ask(model, TWO_PICTURES)
        assert ["one picture" in text for text in notices(events)] == [True]
    (call,) = server.calls
    assert (call.pictures, model.capacity().pictures) == ([circle("blue").jpeg], 1)
    assert call.messages[0]["role"] == "system" and "stream_options" in call.body


async def test_errors_that_pass_cost_a_server_nothing_for_good(server):
    failures = iter([True] * 3 + [False] * 2 + [True] * 4)
    server.objection = lambda call: next(failures, False) and (500, {"error": "Oops"})
    async with bare(server) as model:
        for _ in range(7):
            with contextlib.suppress(ModelError):
                await ask(model, TWO_PICTURES)
    assert (len(server.calls[-1].pictures), model.capacity().pictures) == (2, None)


async def test_a_named_limit_on_pictures_becomes_the_capacity(server):
    server.objection = lambda call: (400, {"message": "At most 1 image(s) may be provided."})
    async with bare(server) as model:
        assert (await failure_of(model, TWO_PICTURES)).fault == "too_many_pictures"
    assert model.capacity().pictures == 1


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "System role not supported"),
        (400, "Developer instruction is not enabled for models/gemma-3-27b-it"),
        (500, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (422, "Template error"),
    ],
)
async def test_where_the_system_role_is_refused_the_persona_opens_the_chat(server, status, said):
    server.objection = lambda call: call.messages[0]["role"] == "system" and (status, said)
    async with bare(server) as model:
        await ask(model)
        server.calls.clear()
        await ask(model)
    (call,) = server.calls
    assert call.messages == [{"role": "user", "content": "Be brief.\nHello?"}]
