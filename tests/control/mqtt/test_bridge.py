"""Against a real Mosquitto."""

import asyncio
import base64
import contextlib
import errno
import gc
import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from robot_controller import commands
from robot_controller.config.mqtt import MqttSettings
from robot_controller.control.mqtt import MqttBridge
from robot_controller.events import EventBus
from tests.support.broker import Mosquitto
from tests.support.running import free_port, running, until
from tests.support.sample_events import STATUS, TURN, VISIT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_leaked_tasks")]


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as started:
        yield started


@contextlib.asynccontextmanager
async def bridged(settings, **keys):
    bus, done = EventBus(), []

    async def send(command, origin):
        done.append(command)

    async with running(MqttBridge(MqttSettings(**settings | keys), bus, send).run()):
        await until(lambda: "broker" in bus.health)
        yield bus, done


@contextlib.contextmanager
def bridge_process(**settings):
    code = f"""
from robot_controller.cli.exiting import exit_without_teardown
from robot_controller.cli.stopping import run_until_stopped
from robot_controller.config.mqtt import MqttSettings
from robot_controller.control.mqtt import MqttBridge
from robot_controller.events import EventBus
import threading
with exit_without_teardown():
    run_until_stopped(MqttBridge(MqttSettings(**{settings!r}), EventBus(), None).run())
print([thread.name for thread in threading.enumerate() if not thread.daemon])
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def sockets_to(broker):
    mine = psutil.Process().net_connections()
    return [each for each in mine if each.raddr and each.raddr.port == broker.port]


async def test_a_clean_stop_sends_the_last_events_and_then_offline(broker):
    async with broker.watch() as watcher:
        async with bridged(broker.settings) as (bus, _):
            await watcher.status_becomes("online")
            bus.report("camera", False, "Unplugged.")
            bus.publish(STATUS)
            await until(lambda: watcher.on("state"))
            bus.publish(VISIT[0])
        await watcher.status_becomes("offline")
        await until(lambda: watcher.on("visit"))
    async with broker.watch() as latecomer:
        await until(lambda: len(latecomer.messages) == 3)
    assert latecomer.on("status") == ["offline"]
    assert latecomer.on("state")[0]["state"] == "listening"
    assert latecomer.on("health/camera")[0]["detail"] == "Unplugged."


@pytest.mark.parametrize("steps", range(3))
async def test_a_clean_stop_does_not_repeat_a_message_that_is_on_its_way(broker, steps):
    async with broker.watch() as watcher:
        async with bridged(broker.settings) as (bus, _):
            await watcher.status_becomes("online")
            bus.publish(VISIT[0])
            for _ in range(steps):
                await asyncio.sleep(0)
        await watcher.status_becomes("offline")
    assert len(watcher.on("visit")) == 1


async def test_a_crash_leaves_a_retained_offline(broker):
    async with broker.watch() as watcher:
        with bridge_process(**broker.settings):
            await watcher.status_becomes("online")
        await watcher.status_becomes("offline")
    async with broker.watch() as latecomer:
        await latecomer.status_becomes("offline")


async def test_the_late_will_of_an_earlier_run_is_corrected(broker):
    async with broker.watch() as watcher, bridged(broker.settings):
        await watcher.status_becomes("online")
        await watcher.publish("offline", "status", retain=True)
        await until(lambda: watcher.on("status") == ["online", "offline", "online"])


async def test_commands_are_off_by_default(broker):
    async with broker.watch() as watcher, bridged(broker.settings) as (_, done):
        await watcher.status_becomes("online")
        await watcher.publish({"command": "stop"})
        await watcher.publish("offline", "status")  # Its correction shows that both have arrived.
        await until(lambda: len(watcher.on("status")) == 3)
    assert done == watcher.on("result") == []


async def test_retained_commands_are_refused_whether_old_or_new(broker):
    async with broker.watch() as watcher:
        await watcher.publish({"id": 1, "command": "pause"}, retain=True)
        async with bridged(broker.settings, commands=True) as (_, done):
            (old,) = await until(lambda: watcher.on("result"))
            new = await watcher.ask({"id": 2, "command": "pause"}, retain=True)
    assert "retained" in old["error"] and "retained" in new["error"]
    assert done == []


async def test_large_messages_up_to_and_beyond_the_limits(broker):
    photo = bytes(range(256)) * 20_000
    attach = {"command": "attach", "source": "photo", "data": base64.b64encode(photo).decode()}
    async with broker.watch() as watcher, bridged(broker.settings, commands=True) as (_, done):
        assert (await watcher.ask(attach))["ok"]
        assert "10 MB" in (await watcher.ask(b" " * 11_000_000))["error"]
        await watcher.publish(b" " * 21_000_000)
        assert (await watcher.ask({"command": "stop"}))["ok"]
    assert done == [commands.Attach(source="photo", data=photo), commands.Stop()]


async def test_a_stop_gets_through_a_flood(broker):
    flood = b'{"command": "note", "text": "21 degrees"}\n' * 5000 + b'{"command": "stop"}\n'
    async with bridged(broker.settings, commands=True) as (_, done):
        sender = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.port), "-l"]
        # It holds the loop, so the whole flood is waiting when the bridge next reads.
        subprocess.run([*sender, "-t", "robot-controller/command"], input=flood, check=True)
        await until(lambda: commands.Stop() in done)
    assert len(done) < 5000


async def test_a_restart_of_a_guarded_broker_loses_nothing(tmp_path):
    (tmp_path / "secret").write_bytes("\ufeffpass wörd \r\n".encode())
    keys = {"password": None, "password_file": tmp_path / "secret", "commands": True}
    with Mosquitto(tmp_path, password="pass wörd", tls=True, client_certificate=True) as broker:
        async with bridged(broker.settings, **keys) as (bus, done):
            bus.publish(STATUS)
            async with broker.watch() as watcher:
                assert (await watcher.ask({"id": 1, "command": "stop"}))["ok"]
            broker.stop()
            await until(lambda: not bus.health["broker"].ok)
            bus.publish(TURN)
            broker.start()
            # It holds the loop until it has subscribed, and so is back before the bridge.
            with broker.next_message("robot-controller/turn") as turn:
                assert json.loads(await asyncio.to_thread(turn))["turn"] == TURN.turn
            async with broker.watch() as watcher:
                await watcher.status_becomes("online")
                await until(lambda: watcher.on("state"))
                assert not (await watcher.ask({"id": 1, "command": "stop"}))["ok"]
                assert (await watcher.ask({"id": 2, "command": "pause"}))["ok"]
            assert bus.health["broker"].ok
    assert done == [commands.Stop(), commands.Pause()]


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ({"password": "hunter2"}, "refused the login"),
        ({"ca_file": None}, "mqtt.ca_file"),
        ({"host": "localhost"}, "the name in it"),
        ({"cert_file": None, "key_file": None}, "cert_file"),
        ({"ca_file": None, "cert_file": None, "key_file": None}, "mqtt.tls"),
    ],
)
async def test_a_refusal_names_its_fix(tmp_path, keys, fix):
    with Mosquitto(tmp_path, password="right", tls=True, client_certificate=True) as broker:
        async with bridged(broker.settings, **keys) as (bus, _):
            health = bus.health["broker"]
    assert not health.ok and fix in health.detail and "hunter2" not in health.detail


@pytest.mark.parametrize(
    "answer",
    [b"\x20\x02\x00\x01", b"", b"HTTP/1.1 400 Bad Request\r\n" * 9],
    ids=["refuses", "hangs up", "is HTTP"],
)
async def test_a_broker_of_mqtt_3_is_named_as_such(answer):
    async def refuse(reader, writer):
        await reader.read(1000)
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        address = {"host": "127.0.0.1", "port": server.sockets[0].getsockname()[1]}
        async with bridged(address) as (bus, _):
            assert ("not speak MQTT 5" if len(answer) == 4 else "MQTT 5") in bus.health[
                "broker"
            ].detail


async def test_a_frozen_broker_is_noticed_and_leaves_no_socket_behind(broker):
    async with bridged(broker.settings, keepalive=5) as (bus, _):
        broker.process.send_signal(signal.SIGSTOP)
        bus.publish(TURN)
        await until(lambda: "did not answer" in bus.health["broker"].detail)
        assert len(sockets_to(broker)) <= 1
        broker.process.send_signal(signal.SIGCONT)
        await until(lambda: bus.health["broker"].ok)
        broker.process.send_signal(signal.SIGSTOP)
    assert sockets_to(broker) == []


@pytest.mark.parametrize("tls", [False, True])
async def test_no_thread_holds_up_the_exit_while_a_broker_says_nothing(tls):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        with bridge_process(host="127.0.0.1", port=silent.getsockname()[1], tls=tls) as process:
            connection, _ = await asyncio.to_thread(silent.accept)
            with connection:
                process.terminate()
                assert process.communicate()[0] == "['MainThread']\n"
    assert process.returncode == 0


async def test_a_broker_that_is_off_is_reported_with_the_systems_reason():
    async with bridged({"host": "127.0.0.1", "port": free_port()}) as (bus, _):
        assert f"({os.strerror(errno.ECONNREFUSED)})" in bus.health["broker"].detail


@pytest.mark.parametrize("steps", range(12))
@pytest.mark.parametrize("broker_dies", [False, True])
async def test_a_stop_at_any_step_of_a_publish_troubles_nobody(broker, steps, broker_dies):
    troubles = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: troubles.append(context))
    async with bridged(broker.settings) as (bus, _):
        bus.publish(TURN)
        if broker_dies:
            broker.stop()
        for _ in range(steps):
            await asyncio.sleep(0)
    gc.collect(1)
    assert troubles == sockets_to(broker) == []
