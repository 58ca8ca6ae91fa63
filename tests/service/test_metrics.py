import asyncio
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from robot_controller.events import EventBus, ModelCalled
from robot_controller.models.base import Usage
from robot_controller.service.metrics import Metrics
from tests.support.running import running
from tests.support.sample_events import STATUS, TURN, VISIT

pytestmark = pytest.mark.looptime


async def measured(act):
    bus = EventBus()
    metrics = Metrics(bus)
    async with running(metrics.run()):
        await asyncio.sleep(0)
        act(bus)
        await asyncio.sleep(1.05)
    return {
        (sample.name.removeprefix("robot_controller_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics.render()[0].decode())
        for sample in family.samples
    }


async def test_a_visit_is_counted():
    greeting, idle = replace(TURN, kind="greeting"), replace(STATUS, state="idle")
    values = await measured(lambda bus: [bus.publish(each) for each in (*VISIT, greeting, idle)])
    assert (values["gap_seconds_count",], values["gap_seconds_sum",]) == (1, 1.05)
    assert values["stage_seconds_sum", "first_token"] == 0.4
    assert values["stage_seconds_sum", "request"] == 0
    assert values["turns_total", "answer", "failed"] == 1
    assert values["visits_total",] == values["visits_ended_total", "left"] == 1
    assert values["tokens_total", "prompt", "reply"] == 900
    assert (values["state", "idle"], values["state", "listening"]) == (1, 0)
    assert (values["tool_calls_total", "done"], values["tool_seconds_sum",]) == (1, 0.25)
    assert values["arrivals_total",] == values["people_near",] == 2
    assert values["event_loop_lag_seconds_count",] == 10
    assert "PRIVATE" not in str(values)


async def test_an_outage_is_one_fault_whatever_is_said_of_it():
    reports = [(False, "Gone."), (False, "Refused."), (True, ""), (False, "Gone.")]
    values = await measured(lambda bus: [bus.report("robot", *each) for each in reports])
    assert (values["faults_total", "robot"], values["faults_total", "camera"]) == (2, 0)
    assert values["healthy", "robot"] == 0


async def test_labels_are_bounded():
    calls = [ModelCalled(f"v{n}", "reply", f"m{n}", f"odd {n}", Usage(-1), 1) for n in range(50)]
    values = await measured(lambda bus: [bus.publish(each) for each in calls])
    requests = {key: value for key, value in values.items() if key[0] == "model_requests_total"}
    assert requests == {("model_requests_total", "other", "reply"): 50}
