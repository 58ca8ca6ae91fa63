"""Trouble around the dialogue does not reach it, and a stop leaves the robot at rest."""

import signal
import socket

import pytest

from robot_controller.simulator.room import Visitor
from tests.support.broker import Mosquitto
from tests.support.running import until
from tests.support.services import as_process


async def is_answered(hall):
    return (await hall.ask("hello")).turn["outcome"] == "spoken"


@pytest.mark.slow
async def test_a_broker_that_goes_down_is_reported_and_found_again(hall, tmp_path):
    with Mosquitto(tmp_path) as broker:
        async with hall.served(mqtt=broker.settings) as service:
            await until(lambda: service.is_well("broker"))
            broker.stop()
            await until(lambda: service.faults("broker"))
            assert await is_answered(hall)
            broker.start()
            async with broker.watch() as watcher:
                await watcher.status_becomes("online")
                await until(lambda: service.is_well("broker"))


@pytest.mark.slow
async def test_an_integrator_follows_a_visit_and_steers_the_robot_over_mqtt(hall, tmp_path):
    with Mosquitto(tmp_path) as broker:
        keys = broker.settings | {"commands": True, "transcripts": True}
        async with broker.watch() as watcher, hall.served(mqtt=keys):
            await watcher.status_becomes("online")
            await hall.ask("I am the walrus")
            hall.robot.set_people(Visitor("one"))
            await until(lambda: watcher.on("people"))
            for command in (
                {"command": "say", "text": "We close soon.", "id": 7},
                {"command": "light", "colour": "#FF0000"},
                {"command": "look", "x": 1},
                {"command": "note", "text": "The battery is full.", "key": "battery"},
                {"command": "note", "text": "The battery is low.", "key": "battery"},
            ):
                assert (await watcher.ask(command))["ok"]
            await until(lambda: 7 in [turn["say_id"] for turn in watcher.on("turn")])
            await until(lambda: hall.robot.state["led"] == "#FF0000")
            assert await is_answered(hall)
    prompt = [call.text for call in hall.model.calls if not call.is_summary][-1]
    assert "battery is low" in prompt and "battery is full" not in prompt
    assert any("walrus" in each["text"] for each in watcher.on("transcript/heard"))
    assert watcher.on("people")[0]["came"] == 1


async def test_a_subscriber_that_never_reads_loses_its_oldest_events(hall):
    async with hall.served() as service:
        with service.controller.events.subscribe(capacity=5) as unread:
            assert await is_answered(hall)
    assert unread.dropped
    assert len(unread.drain()) == 5


@pytest.mark.slow
async def test_a_broker_that_takes_the_connection_and_never_reads_is_reported(hall):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        async with hall.served(
            mqtt={"host": "127.0.0.1", "port": mute.getsockname()[1]}
        ) as service:
            assert await is_answered(hall)
            await until(lambda: service.faults("broker"))


@pytest.mark.slow
async def test_a_full_disk_is_reported_and_no_record_is_lost(hall, tmp_path):
    def recorded():
        return "".join(file.read_text() for file in (tmp_path / "records").rglob("*.jsonl"))

    async with hall.served(as_process, records={"text": "everyone"}) as service:
        await hall.ready()
        service.set_disk_full(True)
        assert (await hall.ask("walrus")).turn["outcome"] == "spoken"
        await until(lambda: service.faults("records"))
        assert "walrus" not in recorded()
        service.set_disk_full(False)
        await until(lambda: service.is_well("records") and "walrus" in recorded())
    (message,) = service.faults("records")
    assert "free space" in message
    assert not service.errors


@pytest.mark.slow
@pytest.mark.parametrize("doing", ["speaking", "listening"])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
async def test_a_signal_leaves_the_robot_at_rest_and_exits_0(hall, doing, name):
    robot = hall.robot
    async with hall.served(as_process) as service:
        assert await is_answered(hall)
        await until(lambda: robot.awaits_turn)
        if doing == "speaking":
            hall.model.reply = lambda call: "a " * 290 + "end."
            await robot.speak("more")
            await until(lambda: robot.speaking and robot.did("sound_started")[-1].endswith("end."))
        assert robot.state["led"] != "#000000"
        assert await service.terminate(getattr(signal, name)) == 0
        assert not robot.speaking and not robot.listening
        assert not robot.said[-1].endswith("end.")
        assert robot.state["led"] == "#000000"
        await until(lambda: service.logged("visit_ended"))
    assert service.logged("visit_ended")[0]["reason"] == "shutdown"
    assert not service.errors
