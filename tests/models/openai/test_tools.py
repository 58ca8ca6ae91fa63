"""Tool calls on both APIs, with all that crosses the wire checked against the official types."""

import dataclasses
import gc
import weakref
from collections.abc import Iterator

import httpx2
import pytest
from openai.types.chat import ChatCompletionChunk, completion_create_params
from openai.types.responses import ResponseStreamEvent, response_create_params
from pydantic import TypeAdapter

from robot_controller.content import Message
from robot_controller.events import EventBus
from robot_controller.models.base import Request, ToolRound, ToolSpec
from tests.support.asking import ask, bare, circle, failure_of, notices, question, supervised
from tests.support.model_server import AFTER_TEXT, INSTANT, Calls, ModelServer
from tests.support.running import running, until

BOOK = ToolSpec("book", "Book a tour.", {"type": "object", "properties": {"day": {}}})
BOTH_APIS = pytest.mark.parametrize("provider", ["azure", "generic"])
REQUEST = Request(
    (
        Message("system", ("Be brief.",), breakpoints=(0,)),
        Message("user", (circle("red"), "Hello.")),
        Message("assistant", ("Welcome.",), breakpoints=(0,)),
        Message("user", ("Book Friday and Sunday.",)),
    ),
    tools=(BOOK,),
)


def booking(call):
    if call.tools and not call.results:
        return Calls(("book", {"day": "Friday"}), ("book", '{"day": "Sun'), text="One moment.")
    return "Done."


def after(text, finished):
    return dataclasses.replace(REQUEST, rounds=(ToolRound(text, finished.calls, ("Yes", "No")),))


def unrolled(value):
    """Pydantic checks an iterable only as it is read."""
    if isinstance(value, dict):
        return {key: unrolled(each) for key, each in value.items()}
    return list(map(unrolled, value)) if isinstance(value, list | Iterator) else value


@BOTH_APIS
async def test_calls_come_out_whole_and_their_results_go_back(server, provider):
    server.reply = booking
    async with bare(server, provider=provider) as model:
        text, finished = await ask(model, REQUEST)
        assert (await ask(model, after(text, finished)))[0] == "Done."
    calls = [(call.name, call.arguments) for call in finished.calls]
    assert calls == [("book", '{"day": "Friday"}'), ("book", '{"day": "Sun')]
    assert (text, finished.usage.prompt_tokens) == ("One moment.", server.calls[0].prompt_tokens)
    assert server.calls[1].results == ["Yes", "No"]
    assert server.calls[1].pictures == [circle("red").jpeg]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "request_type", "event_type"),
    [
        ("gpt-6-luna", response_create_params.ResponseCreateParamsStreaming, ResponseStreamEvent),
        ("gpt-4.1", completion_create_params.CompletionCreateParamsStreaming, ChatCompletionChunk),
    ],
)
async def test_requests_and_events_fit_the_official_types(server, name, request_type, event_type):
    server.reply, server.on_event = booking, (events := []).append
    async with bare(server, provider="openai", name=name) as model:
        second = after(*await ask(model, REQUEST))
        await ask(model, second)
        model.forget()  # the round is now like another model's
        await ask(model, second)
        server.fail("refusal")
        await failure_of(model, REQUEST)
    requests, answers = TypeAdapter(request_type), TypeAdapter(event_type)
    for call in server.calls:
        assert unrolled(requests.validate_python(call.body)) == call.body  # no key is unknown
    assert len([answers.validate_python(event) for event in events]) > 20


async def test_openai_reasons_a_little_over_tools_and_gets_its_reasoning_back(server):
    server.reply = booking
    async with bare(server, provider="openai") as model:
        await ask(model)
        second = after(*await ask(model, REQUEST))
        await ask(model, second)
        model.forget()
        await ask(model, second)
    plain, first, *later = server.calls
    assert (plain.api, plain.body["reasoning_effort"]) == ("chat", "none")
    assert (first.body["reasoning"], first.body["store"]) == ({"effort": "low"}, False)
    assert ["sealed" in str(call.body) for call in later] == [True, False]
    assert str(first.body).count("prompt_cache_breakpoint") == 2


@BOTH_APIS
async def test_an_answer_of_calls_alone_is_not_empty_and_survives_a_retry(server, provider):
    server.reply = lambda call: Calls(("book", {}))
    server.fail("error_event", times=1)
    async with supervised(server.url, provider=provider) as (model, _, _):
        text, finished = await ask(model, REQUEST)
    assert (text, len(finished.calls), len(server.calls)) == ("", 1, 2)


async def test_the_responses_api_fails_in_the_same_ways(server):
    async with bare(server, provider="azure") as model:
        for fault in {*AFTER_TEXT, "refusal"} - {"stall_midway"}:
            server.fail(fault, times=1, after_words=2)
            expected = "refused" if fault in ("refusal", "content_filter") else "unavailable"
            assert (await failure_of(model, REQUEST)).fault == expected
        server.reply = lambda call: "word " * 2000
        assert (await ask(model, REQUEST))[1].truncated


async def test_the_fallback_goes_on_from_the_first_models_calls(server):
    server.reply = booking
    async with (
        ModelServer(INSTANT, reply=booking) as spare,
        supervised(server.url, spare.url, provider="azure") as (model, _, _),
    ):
        second = after(*await ask(model, REQUEST))
        server.fail("server_error")
        text, finished = await ask(model, second)
    assert (text, finished.fallback, spare.calls[0].results) == ("Done.", True, ["Yes", "No"])
    assert "sealed" not in str(spare.calls[0].body)


@pytest.mark.parametrize("said", ["gemma3:4b does not support tools", "Bad request"])
async def test_a_server_that_refuses_tools_goes_on_without_after_one_notice(server, said):
    server.objection = lambda call: call.tools and (400, {"error": {"message": said}})
    with (bus := EventBus()).subscribe() as events:
        async with bare(server, bus) as model:
            await ask(model, REQUEST)
            server.calls.clear()
            await ask(model, REQUEST)
        assert ["refuses the tools" in text for text in notices(events)] == [True]
    assert [(call.tools, call.messages[0]["role"]) for call in server.calls] == [([], "system")]


async def test_a_model_that_is_offered_no_tools_reads_their_results_as_text(server):
    server.reply = booking
    async with bare(server) as model:
        await ask(model, dataclasses.replace(after(*await ask(model, REQUEST)), tools=()))
    last = server.calls[-1]
    assert [each["role"] for each in last.messages[3:]] == ["user", "assistant", "user"]
    assert "Friday" in last.last_text and "Yes" in last.last_text


async def test_a_proxy_without_the_responses_api_gets_tools_on_chat(server):
    server.reply = booking
    server.objection = lambda call: call.api == "responses" and (404, "Not found")
    async with bare(server, provider="openai") as model:
        for _ in range(2):
            assert (await ask(model, question(tools=(BOOK,))))[1].calls
    assert [call.api for call in server.calls] == ["responses", "chat", "chat"]


@pytest.mark.parametrize("provider", ["azure", "generic"])
async def test_nothing_of_a_visit_is_held_once_it_is_forgotten(server, provider):
    async def visit(model):
        request = question(picture := circle("navy"), "I am Anna.", tools=(BOOK,))
        server.reply = lambda call: Calls(("book", {"name": "Anna"}))
        _, finished = await ask(model, request)
        server.fail("bad_key" if provider == "generic" else "overflow", times=1)
        await failure_of(model, request)
        server.fail("stall")
        model.warm(request)
        if provider == "azure":
            async with running(ask(model, dataclasses.replace(request, draft=True))):
                await until(lambda: server.calls[-1].fault == "stall")
        return [weakref.ref(each) for each in (request, picture, *finished.calls)]

    def is_held(references):
        gc.collect()
        sent = (each for each in gc.get_objects() if type(each) is httpx2.Request)
        return any(each() for each in references) or any(b"Anna" in x.content for x in sent)

    async with supervised(server.url, provider=provider, warm=True) as (model, _, _):
        references = await visit(model)
        model.forget()
        await until(lambda: all(call.done for call in server.calls) and not is_held(references))
