"""Whatever the model does, the visitor gets words, and no sentence twice."""

import asyncio

import pytest

from robot_controller.commands import Note
from tests.support import model_server
from tests.support.hall import FILLERS
from tests.support.running import until

slow = pytest.mark.slow
REPLY = "That is a lovely idea. It brightens up the whole room. Tell me more."
STALLS = ("stall", "stall_midway")
PASSING = (*STALLS, "server_error", "rate_limit", "empty")
PASSING += ("cut", "malformed", "early_end", "error_event")
REFUSALS = ("refusal", "blocked_prompt")
ADVICE = {"bad_key": "API key", "billing": "no credit", "retired": "retired"}


def cases(faults, quick=()):
    return [pytest.param(each, marks=() if each in quick else slow) for each in faults]


@pytest.fixture(autouse=True)
def one_reply(hall):
    hall.model.reply = hall.fallback.reply = lambda call: REPLY
    hall.model.retry_after = 0.1


def words(exchange):
    return " ".join(exchange.said)


def replies(server):
    return [call for call in server.calls if not call.is_summary]


@pytest.mark.parametrize("fault", cases(PASSING, quick=["cut"]))
async def test_a_passing_fault_is_retried_and_no_sentence_is_repeated(hall, fault):
    # A stalled request to a hosted model soon gets a second one beside it.
    hosted = {"provider": "azure", "fallback_after": 0.1, "stall_timeout": 1}
    patience = hosted if fault in STALLS else {}
    async with hall.served(model=patience):
        await hall.ask("hello")
        hall.model.fail(fault, times=1, after_words=7, when=lambda call: not call.is_summary)
        exchange = await hall.ask("penguin")
    assert fault in [call.fault for call in hall.model.calls]
    assert words(exchange) == REPLY


@pytest.mark.parametrize("fault", cases([*PASSING, *REFUSALS, *ADVICE], quick=["server_error"]))
async def test_the_fallback_answers_in_its_place(hall, fault):
    patience = {"fallback_after": 0.1, "stall_timeout": 0.5} if fault in STALLS else {}
    async with hall.served(fallback=True, model=patience):
        hall.model.fail(fault, after_words=7)
        exchange = await hall.ask("hello")
    assert words(exchange) == REPLY
    assert exchange.turn["fallback"]


@slow
async def test_it_returns_to_the_first_model_once_that_is_well(hall):
    async with hall.served(fallback=True) as service:
        hall.model.fail("server_error")
        assert (await hall.ask("hello")).turn["fallback"]
        hall.model.heal()
        async with asyncio.timeout(60):
            while (exchange := await hall.ask("penguin")).turn["fallback"]:
                assert words(exchange) == REPLY
                await asyncio.sleep(0.5)
        assert service.is_well("model")


@slow
@pytest.mark.parametrize("fault", ["stall", "server_error", "empty", "cut", *REFUSALS])
async def test_a_lasting_fault_gets_an_apology_and_the_next_turn_an_answer(hall, fault):
    patience = {"first_token_timeout": 2} if fault == "stall" else {}
    async with hall.served(model=patience, expression={"filler_after": 0.1}):
        hall.model.fail(fault, after_words=2)
        exchange = await hall.ask("hello")
        assert ("say that again" in words(exchange)) == (fault not in REFUSALS)
        assert exchange.said and "lovely" not in words(exchange)
        assert exchange.turn["outcome"] == "failed"
        if fault == "stall":
            assert hall.robot.said[0] in FILLERS
        hall.model.heal()
        assert words(await hall.ask("penguin")) == REPLY


@slow
async def test_a_content_filter_ends_the_answer_where_it_struck(hall):
    async with hall.served():
        hall.model.fail("content_filter", after_words=7)
        assert words(await hall.ask("hello")) == "That is a lovely idea."
    assert len(replies(hall.model)) == 1


@slow
async def test_a_slow_local_model_is_given_its_time(hall):
    hall.model.pace = model_server.Pace(first_token=3.5, per_word=0)
    async with hall.served() as service:
        assert words(await hall.ask("hello")) == REPLY
    assert len(replies(hall.model)) == 1
    assert service.faults("model") == []


@pytest.mark.parametrize("fault", cases(ADVICE, quick=["bad_key"]))
async def test_a_fault_that_needs_the_operator_is_named_once_and_not_retried(hall, fault):
    hall.model.fail(fault)
    async with hall.served() as service:
        for _ in range(3):
            assert "try me again later" in (await hall.ask("hello")).said[-1]
        await until(lambda: service.faults("model"))
    (message,) = service.faults("model")
    assert ADVICE[fault] in message
    assert len(hall.model.calls) <= 2


@slow
async def test_nothing_is_sent_once_a_cap_on_tokens_is_reached(hall):
    async with hall.served(budget={"tokens_per_hour": 1}, turns={"think_ahead": False}) as service:
        await hall.ask("hello")
        assert "try me again later" in (await hall.ask("hello")).said[-1]
    assert len(hall.model.calls) == 1
    assert "tokens_per_hour" in service.faults("model")[-1]


@slow
async def test_a_prompt_that_overflows_is_compacted_and_sent_again(hall):
    async with hall.served(memory={"text_budget": 3000}) as service:
        await hall.ready()
        for number in range(3):
            await service.controller.send(Note(text=f"Story {number}: {'and so on, ' * 50}"))
        await hall.ask("hello")
        hall.model.max_prompt_tokens = hall.last_request.prompt_tokens - 100
        assert words(await hall.ask("walrus")) == REPLY
    assert "overflow" in [call.fault for call in replies(hall.model)]
    assert "walrus" in hall.last_request.last_text
    assert service.faults("model") == []


@slow
async def test_a_server_that_takes_one_picture_gets_the_newest(hall):
    hall.model.max_pictures = 1
    async with hall.served() as service:
        for scene in (1, 2):
            await hall.show(scene)
            assert words(await hall.ask("look")) == REPLY
    assert "too_many_pictures" in [call.fault for call in replies(hall.model)]
    assert hall.scenes_shown == [2]
    assert service.faults("model") == []
