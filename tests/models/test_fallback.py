"""Retries, the fallback and the budget, under virtual time."""

import asyncio
import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from looptime import make_event_loop_class

from robot_controller.concurrency import now
from robot_controller.config.model import BudgetSettings, ModelSettings
from robot_controller.content import pictures_in
from robot_controller.events import EventBus, HealthChanged, ModelCalled
from robot_controller.models.base import Capacity, Finished, Model, ModelError, Rejection, Usage
from robot_controller.models.budget import Budget
from robot_controller.models.factory import supervise
from robot_controller.models.fallback import ModelWithFallback
from robot_controller.models.monitoring import MonitoredModel
from tests.support.asking import ask, circle, failure_of, question
from tests.support.running import running

virtual = pytest.mark.looptime
HOSTED, LOCAL = ModelSettings(), ModelSettings(provider="generic")
STALL = 1e6


class Scripted(Model):
    """Each step is a delay, a fault or "cut". The last one is repeated."""

    def __init__(self, name, *steps):
        self.name, self.steps = name, list(steps)
        self.asked_at, self.open = [], 0
        self.usage = Usage(100, 0, 10)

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
            yield Finished(self.name, self.usage)
        finally:
            self.open -= 1


@contextlib.asynccontextmanager
async def rig(*models, kind=HOSTED, **caps):
    bus, budget = EventBus(), Budget(BudgetSettings(**caps))
    monitored = [
        MonitoredModel(model, kind, component, budget, bus)
        for model, component in zip(models, ("model", "fallback_model"), strict=False)
    ]
    with bus.subscribe() as events:
        async with running((model := ModelWithFallback(*monitored)).run()):
            for _ in models:
                assert (await anext(events)).ok
            yield model, lambda sort: [each for each in events.drain() if isinstance(each, sort)]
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
    [("unavailable", 3, 0.75), ("empty", 3, 0), ("refused", 1, 0), ("overflow", 1, 0)],
)
async def test_a_lasting_fault_is_raised_soon(fault, attempts, seconds):
    async with rig(first := Scripted("first", fault)) as (model, _):
        started = now()
        assert (await failure_of(model)).fault == fault
        assert (len(first.asked_at), now() - started) == (attempts, seconds)


@virtual
async def test_a_pause_that_ends_between_two_ticks_of_the_clock_is_over():
    async with rig(first := Scripted("first", "unavailable")) as (model, _):
        for _ in range(20):
            await asyncio.sleep(1.137)
            await failure_of(model)
    assert len(first.asked_at) == 60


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
    async with rig(first, Scripted("spare", 0.5), kind=LOCAL) as (model, _):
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
    kind = ModelSettings(provider="embedded")
    async with rig(first := Scripted("first", 50), kind=kind, tokens_per_hour=1) as (model, _):
        assert [await timed(model) for _ in range(2)] == [("first", 50)] * 2
    assert len(first.asked_at) == 2


@virtual
@pytest.mark.parametrize("demanded", [0, 0.3])
async def test_a_failed_draft_is_not_retried_and_delays_the_answer_only_on_demand(demanded):
    first = Scripted("first", Rejection("unavailable", "slow down", wait=demanded), 0.5)
    async with rig(first) as (model, seen):
        assert (await failure_of(model, question(draft=True))).fault == "unavailable"
        assert (len(first.asked_at), model.can_spare(), seen(HealthChanged)) == (1, False, [])
        assert await timed(model) == ("first", 0.5 + demanded)
        await asyncio.sleep(10)
        assert model.can_spare()


@virtual
async def test_failed_summaries_cost_a_reply_neither_time_nor_its_drafts():
    first = Scripted("first", *["unavailable"] * 3, 0.5)
    async with rig(first) as (model, _):
        await failure_of(model, question(purpose="summary"))
        assert (first.asked_at[-1] - first.asked_at[0], model.can_spare()) == (1, True)
        assert await timed(model) == ("first", 0.5)


@virtual
async def test_a_late_draft_may_be_the_answer_so_the_fallback_is_asked():
    async with rig(Scripted("first", STALL), Scripted("spare", 0.5)) as (model, _):
        assert await timed(model, question(draft=True)) == ("spare", 2.0)


@virtual
async def test_drafts_are_billed_as_cached_and_leave_a_reserve_for_answers():
    first, draft = Scripted("first", 0.5), question("word" * 5997, draft=True)
    first.usage = Usage(6000, 5000, 0)  # billed as 1,500
    async with rig(first, tokens_per_hour=15_000) as (model, seen):
        await ask(model)
        while model.can_spare():
            async with running(ask(model, draft)):
                await asyncio.sleep(0.1)
        assert [each.usage for each in seen(ModelCalled)] == [first.usage] * 8
        model.forget()
        async with running(ask(model, draft)):
            await asyncio.sleep(0.1)
        assert [each.usage for each in seen(ModelCalled)] == [Usage(6000)]


class OneProcessor(Model):
    """It takes 30 s over a new picture and 1 s over a new text, and caches what it finishes."""

    def __init__(self):
        self.working, self.most_at_once, self.read, self.asked = 0, 0, set(), []

    def capacity(self):
        return Capacity(one_at_a_time=True)

    async def stream(self, request):
        self.asked.append("warming" if request.max_tokens == 1 else request.purpose)
        unread = set(request.parts()) - self.read
        self.working += 1
        self.most_at_once = max(self.most_at_once, self.working)
        try:
            await asyncio.sleep(sum(1 if isinstance(part, str) else 30 for part in unread))
            self.read |= unread
            yield request.purpose
        finally:
            self.working -= 1


@virtual
@pytest.mark.parametrize(("shown", "seconds"), [("red", 22), ("blue", 32)])
async def test_warming_is_waited_for_only_if_the_reply_needs_its_pictures(shown, seconds):
    local = OneProcessor()
    async with local_rig(local) as model:
        model.warm(question(circle("red")))
        await asyncio.sleep(10)
        model.warm(question(circle("green")))  # outdated by the reply
        assert await timed(model, question(circle(shown), "What?")) == ("reply", seconds)
        await asyncio.sleep(100)
    assert (local.asked, local.most_at_once) == (["warming", "reply"], 1)


@virtual
async def test_a_summary_gives_way_to_a_reply_and_then_starts_again():
    local = OneProcessor()
    async with local_rig(local) as model:
        summary = asyncio.ensure_future(timed(model, question(circle("red"), purpose="summary")))
        await asyncio.sleep(10)
        assert await timed(model) == ("reply", 2)
        assert await summary == ("summary", 42.5)
    assert (local.asked, local.most_at_once) == (["summary", "reply", "summary"], 1)


class Unstoppable(OneProcessor):
    """It takes 6 s over a new picture, and finishes one for a cancelled request."""

    free_at = 0

    async def stream(self, request):
        for picture in pictures_in(request.parts()):
            self.free_at = max(now(), self.free_at) + 6 * (picture not in self.read)
            self.read.add(picture)
            await asyncio.sleep(self.free_at - now())
        yield request.purpose


@virtual
@pytest.mark.parametrize("due", [0, 2, 5, 9])
async def test_picture_summaries_keep_out_of_the_way_of_a_slow_servers_replies(due):
    async def summarise():
        await asyncio.sleep(due)
        for colour in ("pink", "tan", "grey"):
            await ask(model, question(circle(colour), purpose="summary"))

    async with local_rig(Unstoppable()) as model:
        assert not model.capacity().slow_to_see
        await ask(model, question(circle("red")))
        assert model.capacity().slow_to_see
        summaries = asyncio.ensure_future(summarise())
        for colour in ("green", "blue", "black", "navy"):
            await asyncio.sleep(10)
            assert await timed(model, question(circle(colour))) == ("reply", 6)
        assert summaries.done()


@virtual
async def test_a_picture_summary_that_has_missed_its_moment_goes_in_a_lull():
    async with local_rig(Unstoppable()) as model:
        await ask(model, question(circle("red")))
        await asyncio.sleep(10)
        assert await timed(model, question(purpose="summary")) == ("summary", 0)
        assert await timed(model, question(circle("tan"), purpose="summary")) == ("summary", 26)


@virtual
async def test_a_local_server_gets_drafts_only_while_quick_and_never_a_second_attempt():
    local = OneProcessor()
    async with local_rig(local) as model:
        spared = [model.can_spare()]
        for part in ("Be brief.", "Hi", circle("red"), "Oh"):
            await ask(model, question(part))
            spared.append(model.can_spare())
    assert spared == [False, True, True, False, False]
    assert (len(local.asked), local.most_at_once) == (4, 1)


@virtual
async def test_an_unknown_server_that_has_always_been_quick_is_asked_again_after_a_stall():
    async with rig(Scripted("first", 0.5, STALL, 0.5), kind=LOCAL) as (model, _):
        assert [await timed(model) for _ in range(2)] == [("first", 0.5), ("first", 10.5)]


@contextlib.asynccontextmanager
async def local_rig(local):
    local.name, local.open = "local", 0
    async with rig(local, kind=ModelSettings(provider="generic", warm=True)) as (model, _):
        yield model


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

    run_virtually(converse())


steps = st.tuples(
    st.sampled_from(["reply", "draft", "summary", "warm", "forget"]),
    st.sampled_from(["red", "green", "blue"]),
    st.sampled_from([0, 0.5, 10, 40]),
)


@settings(max_examples=60)
@given(st.lists(steps, max_size=10))
def test_a_local_server_never_has_two_requests_and_every_summary_ends(script):
    pictures = {colour: circle(colour, (32, 32)) for colour in ("red", "green", "blue")}

    async def converse():
        async with local_rig(local := OneProcessor()) as model, asyncio.TaskGroup() as group:
            for step, colour, pause in script:
                request = question(pictures[colour])
                match step:
                    case "reply":
                        assert (await timed(model, request))[1] <= 31
                    case "draft":
                        async with running(ask(model, question(pictures[colour], draft=True))):
                            await asyncio.sleep(pause)
                    case "summary":
                        summary = ask(model, question(pictures[colour], purpose="summary"))
                        group.create_task(asyncio.wait_for(summary, 2000))
                    case "warm":
                        model.warm(request)
                    case "forget":
                        model.forget()
                await asyncio.sleep(pause)
        assert local.most_at_once <= 1

    run_virtually(converse())


def run_virtually(main):
    loop = make_event_loop_class(asyncio.SelectorEventLoop)(noop_cycles=5)
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(main)
