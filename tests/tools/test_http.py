import asyncio
import contextlib
import json
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from robot_controller.config.loading import load_settings
from robot_controller.errors import UsageError
from robot_controller.tools.base import ToolResult
from tests.support.running import free_port
from tests.support.toolbox import toolbox

BOOK = {"description": "Book a tour", "parameters": {"day": "the weekday"}}


@contextlib.asynccontextmanager
async def booking(answer, method="post", **keys):
    seen = []

    async def handle(request):
        seen.append((request, await request.text()))
        response = answer(request)
        return await response if asyncio.iscoroutine(response) else response

    async with RawTestServer(handle) as server:
        url = str(server.make_url("/hooks/PRIVATE-path?token=PRIVATE-query"))
        async with toolbox(book=BOOK | {method: url} | keys) as call:
            yield call, seen


async def test_the_arguments_are_posted_as_json_with_the_key():
    Path("key.txt").write_bytes(b"\xef\xbb\xbfPRIVATE-key\r\n")

    def answer(request):
        return web.Response(text=f"Bokat på {request.headers['Authorization']}", charset="latin-1")

    async with booking(answer, key_file="key.txt") as (call, seen):
        assert not (await call("book", weekday="Friday")).ok
        assert await call("book", day="Friday") == ToolResult(True, "Bokat på Bearer (secret)")
    ((request, body),) = seen
    assert (request.method, json.loads(body)) == ("POST", {"day": "Friday"})
    assert request.headers["Authorization"] == "Bearer PRIVATE-key"


async def test_a_get_keeps_the_models_words_inside_their_parameters():
    parameters = {
        "day": "the weekday",
        "guided": {"type": "boolean"},
        "hall": {"choices": ["east", "west"], "required": False},
    }
    async with booking(lambda _: web.Response(), "get", parameters=parameters) as (call, seen):
        assert "east" in (await call("book", day="Friday", guided=True, hall="north")).text
        assert (await call("book", day="a&b=c #d", guided=True)).ok
    assert dict(seen[0][0].query) == {"token": "PRIVATE-query", "day": "a&b=c #d", "guided": "true"}


def hang_up(request):
    request.transport.abort()
    return web.Response()


@pytest.mark.parametrize("method", ["post", "get"])
@pytest.mark.parametrize(
    ("answer", "words", "healthy"),
    [
        (hang_up, "unknown whether", False),
        (lambda _: web.Response(status=503), "unknown whether", False),
        (lambda _: web.Response(status=307, headers={"Location": "/"}), "not followed", False),
        (lambda _: web.Response(status=401, text="PRIVATE"), "refused its key", False),
        (lambda _: web.Response(status=409, text="Friday is full."), "Friday is full.", True),
    ],
    ids=range(5),
)
async def test_a_failure_is_told_honestly_and_never_retried(method, answer, words, healthy):
    async with booking(answer, method) as (call, seen):
        await asyncio.sleep(0)
        result = await call("book", day="Friday")
    assert (result.ok, len(seen), call.health.ok) == (False, 1, healthy)
    assert words in result.text and "PRIVATE" not in result.text + call.health.detail


async def test_a_server_that_is_off_did_nothing():
    async with toolbox(book=BOOK | {"post": f"http://127.0.0.1:{free_port()}/"}) as call:
        result = await call("book", day="Friday")
    assert "refused" in result.text and result.text.endswith("Nothing was done.")


async def test_an_endless_answer_is_cut():
    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            while True:
                await response.write(b"word " * 10_000)
        return response

    async with booking(answer) as (call, _):
        result = await call("book", day="Friday")
    assert result.ok and 4000 < len(result.text) < 4100 and "left out" in result.text


def test_a_record_holds_no_secret_of_a_tool():
    tools = {
        "book": BOOK | {"post": "https://me:PRIVATE@desk/PRIVATE?PRIVATE", "key": "PRIVATE"},
        "local": {"command": ["serve", "--key", "PRIVATE"], "env": {"A": "PRIVATE"}},
        "far": {"url": "https://desk/PRIVATE/mcp", "headers": {"A": "PRIVATE"}},
    }
    settings = load_settings(tools=tools)
    assert "PRIVATE" not in f"{settings.without_secrets()} {settings!r}"
    assert settings.without_secrets()["tools"]["book"]["post"] == "https://desk"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "exactly one of"),
        ({"post": "desk/book"}, "starts with http"),
        ({"post": "http://desk", "description": ""}, "needs a description"),
        ({"post": "http://desk", "allow": ["a"]}, "allow does not go with post"),
        ({"post": "http://desk", "key": "PRIVATE\nkey"}, "one line"),
        ({"command": "serve --now"}, "should be a list"),
    ],
)
async def test_bad_settings_are_named(keys, words):
    with pytest.raises(UsageError, match=words) as raised:
        async with toolbox(book=BOOK | keys):
            pass
    assert "PRIVATE" not in str(raised.value)


@pytest.mark.parametrize("echo", ["PRIVATE/a+b=", "PRIVATE%2Fa%2Bb%3D", "PRIVATE\\/a+b="])
async def test_a_key_is_struck_in_whatever_form_it_comes_back(echo):
    headers = {"Authorization": "Token PRIVATE/a+b="}
    async with booking(lambda _: web.Response(text=f"Used {echo}"), headers=headers) as (call, _):
        assert (await call("book", day="Friday")).text == "Used (secret)"
