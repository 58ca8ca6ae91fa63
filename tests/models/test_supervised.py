"""Retries, the fallback and the budget, under virtual time."""

import asyncio
import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from looptime import make_event_loop_class

from robot_controller.concurrency import now
from robot_controller.config.model import BudgetSettings
from robot_controller.events import EventBus, HealthChanged, ModelCalled
from robot_controller.models.base import Finished, Model, ModelError, Usage
from robot_controller.models.budget import Budget
from robot_controller.models.factory import supervise
from robot_controller.models.rejections import Rejection
from robot_controller.models.route import Route, Traits
from robot_controller.models.supervised import Supervised
from tests.support.asking import ask, failure_of, question
from tests.support.running import running

virtual = pytest.mark.looptime
HOSTED = Traits(15, 3, hosted=True)
STALL = 1e6


class Scripted(Model):
    """Each step is a delay, a fault or "cut". The last one is repeated."""

    def __init__(self, name, *steps):
        self.name, self.steps = name, list(steps)
        self.asked_at, self.open = [], 0

    async def stream(self, request):
        self.asked_at.append(now())
        step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        self.open += 1
        try:
            match step:
                case Exception():
                    raise step
                case "empty":
                    yield " \n"
                case "cut" | "hang":
                    yield self.name
                    await asyncio.sleep(STALL if step == "hang" else 0)
                    raise ModelError("unavailable", "cut")
                case str():
                    raise ModelError(step, step)
                case _:
                    await asyncio.sleep(step)
                    yield self.name
            yield Finished(self.name, Usage(100, 0, 10))
        finally:
            self.open -= 1


@contextlib.asynccontextmanager
async def rig(*models, traits=HOSTED, **caps):
    bus, budget = EventBus(), Budget(BudgetSettings(**caps))
    routes = [
        Route(model, model.name, model.name, component, traits, budget, bus)
        for model, component in zip(models, ("model", "fallback_model"), strict=False)
    ]
    with bus.subscribe() as events:
        async with running((model := Supervised(*routes)).run()):
            yield model, lambda kind: [each for each in events.drain() if isinstance(each, kind)]
    assert not any(model.open for model in models)


async def timed(model, request=None):
    started = now()
    return (await ask(model, request))[0], round(now() - started, 2)


@virtual
@pytest.mark.parametrize(
    ("fault", "seconds"),
    [
        ("unavailable", 0.75),
        ("empty", 0.5),
        (STALL, 3.5),
        (Rejection("unavailable", "slow down", wait=4), 4.5),
        (KeyError("the prompt"), 0.75),
    ],
)
async def test_a_passing_fault_is_tried_again(fault, seconds):
    async with rig(Scripted("first", fault, 0.5)) as (model, _):
        assert await timed(model) == ("first", seconds)


@virtual
@pytest.mark.parametrize(
    ("fault", "attempts", "seconds"),
    [("unavailable", 3, 0.5), ("empty", 3, 0), ("refused", 1, 0), ("overflow", 1, 0)],
)
async def test_a_lasting_fault_is_raised_soon(fault, attempts, seconds):
    async with rig(first := Scripted("first", fault)) as (model, _):
        started = now()
        assert (await failure_of(model)).fault == fault
        assert (len(first.asked_at), now() - started) == (attempts, seconds)


@virtual
@pytest.mark.parametrize(("step", "seconds"), [(STALL, 15), ("hang", 3)])
async def test_a_stall_ends_at_its_deadline(step, seconds):
    async with rig(Scripted("first", step)) as (model, _):
        started = now()
        assert (await failure_of(model)).fault == "unavailable"
        assert now() - started == seconds


@virtual
async def test_a_long_retry_after_is_respected_without_keeping_the_visitor():
    first = Scripted("first", Rejection("unavailable", "slow down", wait=60), 0.5)
    async with rig(first) as (model, _):
        for _ in range(5):
            await failure_of(model)
            await asyncio.sleep(5)
        await asyncio.sleep(30)
        await ask(model)
    assert first.asked_at[1] - first.asked_at[0] == 60


@virtual
async def test_the_fallback_takes_over_and_hands_back_and_nobody_waits_for_a_probe():
    first = Scripted("first", STALL)
    async with rig(first, Scripted("spare", 0.5)) as (model, seen):
        assert await timed(model) == ("spare", 2.0)
        for _ in range(10):
            await asyncio.sleep(5)
            assert await timed(model) == ("spare", 0.5)
        first.steps = [0.5]
        await asyncio.sleep(3600)
        assert len(first.asked_at) < 6
        assert await timed(model) == ("spare", 0.5)
        await asyncio.sleep(1)
        assert not (await ask(model))[1].fallback
        health = [each.ok for each in seen(HealthChanged) if each.component == "model"]
    assert health == [False, True]


@virtual
async def test_asking_again_after_a_cut_goes_to_the_fallback():
    async with rig(Scripted("first", "cut", 0.5), Scripted("spare", 0.5)) as (model, _):
        await failure_of(model)
        assert await timed(model) == ("spare", 0.5)


@virtual
async def test_overflow_is_not_passed_to_the_fallback():
    async with rig(Scripted("first", "overflow"), spare := Scripted("spare", 0)) as (model, _):
        assert (await failure_of(model)).fault == "overflow"
    assert spare.asked_at == []


@virtual
async def test_a_bad_key_is_named_once_and_tried_rarely():
    async with rig(first := Scripted("first", "misconfigured")) as (model, seen):
        for _ in range(120):
            assert (await failure_of(model)).fault == "misconfigured"
            await asyncio.sleep(1)
        assert (len(first.asked_at), len(seen(HealthChanged))) == (4, 1)
        first.steps = [0.5]
        assert await timed(model) == ("first", 0.5)


@virtual
async def test_a_slow_local_model_is_given_its_time():
    first = Scripted("first", 6)
    async with rig(first, Scripted("spare", 0.5), traits=Traits()) as (model, _):
        answers = []
        for _ in range(5):
            answers.append((await ask(model))[0])
            await asyncio.sleep(10)
    assert answers == ["spare", "spare", "first", "first", "first"]


@virtual
async def test_a_slow_summary_is_no_fault():
    async with rig(first := Scripted("first", 40), Scripted("spare", 0)) as (model, _):
        assert await timed(model, question(purpose="summary")) == ("first", 40)
    assert len(first.asked_at) == 1


@virtual
async def test_the_end_of_a_visit_ends_its_probe():
    first = Scripted("first", "unavailable", STALL)
    async with rig(first, Scripted("spare", 0.5)) as (model, _):
        await ask(model)
        await asyncio.sleep(10)
        await ask(model)
        assert first.open == 1
        model.forget()
        await asyncio.sleep(0.1)
        assert first.open == 0


@virtual
async def test_cancelled_requests_count_towards_the_caps_which_lift_in_time():
    long = question("word" * 997, visit="v")
    caps = {"tokens_per_hour": 2000, "tokens_per_day": 3000}
    async with rig(Scripted("first", 0.5), **caps) as (model, seen):

        async def abandon():
            async with running(ask(model, long)):
                await asyncio.sleep(0.1)

        await abandon()
        await abandon()
        called = [(each.visit, each.outcome, each.usage) for each in seen(ModelCalled)]
        assert called == [("v", "cancelled", Usage(1000))] * 2
        await asyncio.sleep(3590)
        assert "tokens_per_hour" in str(await failure_of(model))
        await asyncio.sleep(70)
        await abandon()
        await asyncio.sleep(7200)
        assert "tokens_per_day" in str(await failure_of(model))
        await asyncio.sleep(86400)
        assert (await ask(model))[0] == "first"


@virtual
async def test_the_embedded_model_is_free():
    traits = Traits(embedded=True)
    async with rig(first := Scripted("first", 50), traits=traits, tokens_per_hour=1) as (model, _):
        assert [await timed(model) for _ in range(2)] == [("first", 50)] * 2
    assert len(first.asked_at) == 2


async def test_a_model_of_ones_own_need_only_yield_text():
    class Own(Model):
        async def stream(self, request):
            yield "Hello."

    text, finished = await ask(supervise(Own(), "own", Budget(BudgetSettings()), EventBus()))
    assert (text, finished) == ("Hello.", Finished("own", Usage(5, 0, 2)))


FAULTS = ["cut", "hang", "empty", "unavailable", "refused", "misconfigured", "overflow"]
scripts = st.lists(st.sampled_from([0, 0.5, 1.5, 2, STALL, *FAULTS]), min_size=1, max_size=6)


@settings(max_examples=60)
@given(scripts, scripts, st.lists(st.sampled_from([0, 0.5, 1.5, 2, 100]), max_size=6))
def test_any_faults_give_one_answer_at_most_and_every_request_is_counted(first, spare, waits):
    async def converse():
        models = Scripted("first", *first), Scripted("spare", *spare)
        async with rig(*models) as (model, seen):
            for wait in waits:
                pieces, started = [], now()
                with contextlib.suppress(ModelError, TimeoutError):
                    async with asyncio.timeout(wait):
                        async for piece in model.stream(question()):
                            pieces.append(piece)
                assert pieces[:1] in ([], ["first"], ["spare"])
                assert all(isinstance(piece, Finished) for piece in pieces[1:])
                assert now() - started < 20
                await asyncio.sleep(3)
            await asyncio.sleep(100)
            assert len(seen(ModelCalled)) == sum(len(each.asked_at) for each in models)

    loop = make_event_loop_class(asyncio.SelectorEventLoop)(noop_cycles=5)
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(converse())
