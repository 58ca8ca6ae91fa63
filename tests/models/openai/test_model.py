"""The OpenAI-compatible model, over real sockets."""

import asyncio
import datetime
import errno
import os

import pytest

from robot_controller.concurrency import now
from robot_controller.config.model import BudgetSettings, ModelSettings
from robot_controller.content import Message
from robot_controller.errors import UsageError
from robot_controller.events import EventBus, HealthChanged, ModelCalled, Notice
from robot_controller.models.base import ModelError, ModelWrapper, Request
from robot_controller.models.budget import Budget
from robot_controller.models.factory import bare_model, open_model, supervise
from tests.support.asking import ask, bare, circle, failure_of, question, supervised
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import free_port, running, until


async def test_a_question_with_a_picture_is_answered(server):
    async with bare(server) as model:
        text, finished = await ask(model, question(circle("red"), "What is this? \ud83d"))
        assert (await ask(model, question(max_tokens=2)))[1].truncated
    assert text == "Hello there. How are you?"
    assert server.calls[0].pictures == [circle("red").jpeg]
    assert finished.usage.prompt_tokens == server.calls[0].prompt_tokens == 237
    assert not finished.truncated


async def test_each_fault_is_recognised(server):
    expected = {
        "unavailable": "server_error rate_limit cut malformed early_end error_event",
        "misconfigured": "billing bad_key retired",
        "refused": "refusal content_filter blocked_prompt",
        "overflow": "overflow",
        "too_many_pictures": "too_many_pictures",
    }
    async with bare(server) as model:
        for meaning, faults in expected.items():
            for fault in faults.split():
                server.fail(fault, times=1, after_words=2)
                assert (await failure_of(model)).fault == meaning, fault
        assert (await ask(model))[0]


@pytest.mark.parametrize("key", [None, "own"])
async def test_nothing_meant_for_openai_goes_elsewhere(server, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret\nAuthorization: secret")
    async with bare(server, provider="openai", api_key=key) as model:
        await ask(model)
        await until(lambda: server.lookups)
    for headers in (server.calls[0].headers, server.lookups[0][0]):
        assert "secret" not in str(list(headers.items()))
        assert headers.get("Authorization") == (key and "Bearer own")


async def test_a_key_file_from_notepad_works(server, tmp_path):
    server.api_key = "own"
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfown\r\n")
    async with bare(server, api_key_file=tmp_path / "key") as model:
        assert (await ask(model))[0]


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({}, "OPENAI_API_KEY.*embedded"),
        ({"provider": "azure"}, "needs a base_url"),
        ({"provider": "ollama", "api_key": "two\nlines"}, "key alone"),
        ({"provider": "ollama", "api_key_file": "absent"}, "Cannot read absent"),
        ({"provider": "ollama", "api_key_file": os.devnull}, "is empty"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(settings, fix):
    with pytest.raises(UsageError, match=fix):
        open_model(ModelSettings(**settings), None, Budget(BudgetSettings()), EventBus())


async def test_loopback_bypasses_the_proxy(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    async with ModelServer(INSTANT) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        async with bare(server) as model:
            await ask(model)
    assert (len(server.calls), proxy.calls) == (1, [])


async def test_rejected_parameters_are_dropped_once_and_for_all(server):
    server.rejected_parameters = {"store", "temperature", "max_completion_tokens", "stream_options"}
    with (bus := EventBus()).subscribe() as events:
        async with bare(server, bus, provider="azure", temperature=0.3) as model:
            await asyncio.gather(ask(model), ask(model))
            server.calls.clear()
            await ask(model)
            assert [call.body["max_tokens"] for call in server.calls] == [150]
            server.rejected_parameters.add("max_tokens")
            assert (await failure_of(model)).fault == "misconfigured"
        assert "rejects this temperature" in events.drain()[0].text


async def test_a_rejected_extra_field_is_named_and_not_dropped(server):
    server.rejected_parameters = {"routing"}
    async with bare(server, extra_body={"routing": "private"}) as model:
        assert "about routing" in str(await failure_of(model))


async def test_an_abandoned_draft_keeps_its_connection_to_a_hosted_server(server):
    released = asyncio.Event()

    async def reply(call):
        await released.wait()
        return "Hello."

    server.reply = reply
    async with bare(server, provider="azure") as model:
        await until(lambda: len({port for _, port in server.lookups}) == 4)
        for _ in range(10):
            released.clear()
            before = len(server.calls)
            async with running(ask(model, question(draft=True))):
                await until(lambda: len(server.calls) > before)  # noqa: B023
            released.set()
            await until(lambda: server.calls[-1].done)
    assert not any(call.cancelled for call in server.calls)
    assert len({call.port for call in server.calls}) <= 4


@pytest.mark.parametrize("provider", ["azure", "generic"])
async def test_no_draft_outlasts_its_visit_or_holds_up_a_local_server(
    server, provider, monkeypatch
):
    server.fail("stall")
    async with bare(server, provider=provider) as model:
        async with running(ask(model, question(draft=True))):
            await until(lambda: server.calls)
            at = now()  # with the clock stopped, no draft can run out of time
            monkeypatch.setattr(asyncio.get_running_loop(), "time", lambda: at)
        if provider == "azure":
            model.forget()
        while not server.calls[0].cancelled:
            await asyncio.sleep(0)
        monkeypatch.undo()


async def test_drafts_stop_while_a_rate_limit_is_near(server):
    limits = {"x-ratelimit-limit-tokens": "10000", "x-ratelimit-reset-tokens": "6m0s"}
    async with bare(server) as model:
        spared = []
        for left in ("9000", "2600", "9000"):
            server.headers = limits | {"x-ratelimit-remaining-tokens": left}
            await ask(model)
            spared.append(model.can_spare())
        server.fail("rate_limit", times=1)
        await failure_of(model)
        assert [*spared, model.can_spare()] == [True, False, True, False]


MARKED = Request(
    (
        Message("system", ("Be brief.",), breakpoints=(0,)),
        Message("user", (circle("red"), "Look.", "It is noon."), breakpoints=(1,)),
    )
)


def marked_texts(call):
    lists = [each["content"] for each in call.messages if isinstance(each["content"], list)]
    return [part["text"] for parts in lists for part in parts if "prompt_cache_breakpoint" in part]


@pytest.mark.parametrize(
    ("provider", "name", "gets_them"),
    [
        ("openai", "gpt-6-luna", True),
        ("openai", "gpt-5.6-luna", True),
        ("azure", "our-deployment", True),
        ("openai", "gpt-5.4-mini", False),
        ("openai", "gpt-4.1", False),
        ("gemini", "gemini-3-flash", False),
        ("vllm", "gpt-6-luna", False),
    ],
)
async def test_breakpoints_go_only_to_models_that_have_them(server, provider, name, gets_them):
    async with bare(server, provider=provider, name=name) as model:
        await ask(model, MARKED)
    (call,) = server.calls
    assert marked_texts(call) == ["Be brief.", "Look."] * gets_them
    assert call.body.get("prompt_cache_options") == ({"mode": "explicit"} if gets_them else None)


async def test_a_deployment_that_refuses_breakpoints_is_sent_no_more(server):
    server.rejected_parameters = {"prompt_cache_options"}
    async with bare(server, provider="azure") as model:
        for _ in range(2):
            await ask(model, MARKED)
    assert [bool(marked_texts(call)) for call in server.calls] == [True, False, False]


async def test_a_wrapped_model_keeps_its_notices_warming_and_capacity(server):
    class Shouting(ModelWrapper):
        async def stream(self, request):
            async for piece in self.inner.stream(request):
                yield piece.upper() if isinstance(piece, str) else piece

    server.pages["/props"] = {"default_generation_settings": {"n_ctx": 2150}}
    server.rejected_parameters = {"temperature"}
    settings = ModelSettings(base_url=server.url, provider="llama-server", warm=True, temperature=1)
    bus = EventBus()
    model = supervise(Shouting(bare_model(settings)), "Shouting", Budget(BudgetSettings()), bus)
    with bus.subscribe() as events:
        async with running(model.run()):
            assert (await ask(model))[0] == "HELLO THERE. HOW ARE YOU?"
            model.warm(question("ahead"))
            await until(lambda: server.calls[-1].last_text == "ahead")
            await until(lambda: model.capacity().tokens == 2000)
        assert any("temperature" in getattr(event, "text", "") for event in events.drain())


@pytest.mark.parametrize("marker", ["</think>", "[/THINK]"])
async def test_reasoning_that_leaked_once_is_held_back_from_then_on(server, marker):
    server.reply = lambda call: f"They greet me. {marker} Hi!"
    async with bare(server) as model:
        await ask(model)
        assert (await ask(model))[0] == " Hi!"
        server.reply = lambda call: "No thoughts."
        assert (await ask(model))[0] == "No thoughts."


async def test_a_near_shutdown_is_announced(server):
    server.shutdown_date = str(datetime.date.today() + datetime.timedelta(days=12))
    async with supervised(server.url) as (_, _, events):
        (notice,) = [event for event in events.drain() if isinstance(event, Notice)]
    assert server.shutdown_date in notice.text
    assert server.calls == []


async def test_a_wrong_key_is_named_once_and_early(server):
    server.api_key = "right"
    async with supervised(server.url, api_key="not-it") as (model, _, events):
        for _ in range(5):
            assert (await failure_of(model)).fault == "misconfigured"
        (health,) = [event for event in events.drain() if isinstance(event, HealthChanged)]
    assert "API key" in health.detail and "not-it" not in health.detail
    assert len(server.calls) == 1


async def test_the_fallback_answers_for_a_server_that_is_off(server):
    off = f"http://127.0.0.1:{free_port()}/v1"
    async with supervised(off, server.url) as (model, bus, _):
        assert (await ask(model))[1].fallback
        assert "server is running" in bus.health["model"].detail
        assert os.strerror(errno.ECONNREFUSED) in bus.health["model"].detail


async def test_keep_alives_do_not_hide_a_stall(server):
    server.fail("stall")
    async with (
        ModelServer(INSTANT) as spare,
        supervised(server.url, spare.url, fallback_after=0.3) as (model, _, _),
    ):
        assert (await ask(model))[1].model == "spare"
        await until(lambda: all(call.cancelled for call in server.calls))


async def test_a_password_in_the_url_reaches_the_server(server):
    async with supervised(server.url.replace("//", "//lab:pass@")) as (model, bus, _):
        await ask(model)
    assert server.calls[0].headers["Authorization"] == "Basic bGFiOnBhc3M="
    assert "pass" not in bus.health["model"].detail


async def test_a_cut_answer_is_not_started_again(server):
    server.fail("cut", times=1, after_words=2)
    pieces = []
    async with supervised(server.url) as (model, _, _):
        with pytest.raises(ModelError):
            async for piece in model.stream(question()):
                pieces.append(piece)
    assert ("".join(pieces), len(server.calls)) == ("Hello there.", 1)


async def test_warming_asks_for_one_token_and_gives_way_to_a_reply_about_another_picture(server):
    server.fail("stall", times=1)
    async with supervised(server.url, warm=True) as (model, _, events):
        model.warm(question(circle("red"), "first"))
        await until(lambda: server.calls)
        await ask(model, question("reply"))
        model.warm(question("stale"))
        model.warm(question("newest"))
        await until(lambda: len(server.calls) == 3 and server.calls[0].cancelled)
        called = [event for event in events.drain() if isinstance(event, ModelCalled)]
    asked = [(call.last_text, call.body["max_tokens"]) for call in server.calls]
    assert asked == [("first", 1), ("reply", 150), ("newest", 1)]
    assert (called[0].purpose, called[0].outcome) == ("warming", "cancelled")


async def test_a_hosted_model_is_never_warmed(server):
    async with supervised(server.url, warm=True, provider="azure") as (model, _, _):
        model.warm(question("hint"))
        for _ in range(2):
            await ask(model, question(purpose="summary"))  # a reply would outdate the hint
    assert [call.last_text for call in server.calls] == ["Hello?"] * 2
