import json

from robot_controller.events import EventBus, HealthChanged, Notice
from tests.support.rehearsal import rehearsal, virtual_time


def test_a_slow_subscriber_loses_its_oldest_events():
    bus = EventBus()
    with bus.subscribe(capacity=2) as events:
        for text in "abc":
            bus.publish(Notice(text))
        assert ([event.text for event in events.drain()], events.dropped) == (["b", "c"], 1)


def test_a_lasting_fault_is_named_once_and_known_to_latecomers():
    bus = EventBus()
    bus.report("robot", False, "off")
    with bus.subscribe() as events:
        bus.report("robot", False, "off")
        assert [type(event) for event in events.drain()] == [HealthChanged]


@virtual_time
async def test_only_personal_json_holds_words_and_ids():
    async with rehearsal() as scene:
        await scene.send("new_visit", participant="walrus")
        for command in ("steer", "note", "marker", "say"):
            await scene.send(command, text="walrus")
        await scene.settle()
        await scene.turn("I am the walrus")

    def dumped(personal):
        return json.dumps([event.as_json(personal=personal) for event in scene.events])

    assert "walrus" in dumped(personal=True)
    assert "walrus" not in dumped(personal=False)
    assert "lovely" not in dumped(personal=False)
