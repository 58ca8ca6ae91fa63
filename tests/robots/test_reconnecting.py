import asyncio
import contextlib
import errno
import logging
import os
import socket
import sys
import threading
from dataclasses import replace

import psutil
import pytest
from pydantic import ValidationError

from robot_controller.config.robot import RobotSettings
from robot_controller.errors import ControllerError, UsageError
from robot_controller.events import EventBus
from robot_controller.robots.base import Connected, Disconnected, PeopleSeen, Setup
from robot_controller.robots.connecting import open_connection
from robot_controller.robots.furhat import Furhat
from robot_controller.robots.furhat.connection import Patience, Unreachable
from robot_controller.robots.furhat.remote.link import RemoteLink
from robot_controller.simulator.furhat import Quirk, SimulatedFurhat, Timing, Visitor
from tests.support.furhat import EAGER, FAST, attached, connected, in_virtual_time, jpeg
from tests.support.running import free_port, until

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")
both_apis = pytest.mark.parametrize("api", ["realtime", "remote"])


@both_apis
@pytest.mark.parametrize("fault", ["power", "clean close", "half-open"])
async def test_everything_is_restored_after_a_fault(api, fault):
    patience = replace(EAGER, heartbeat=0.1, answer=1) if fault == "half-open" else EAGER
    setup, quirks = Setup("en-GB", "Amy", "adult - Titan"), [Quirk.IGNORES_PINGS]
    async with connected(api, patience=patience, setup=setup, quirks=quirks) as rig:
        robot, simulated = rig.robot, rig.simulated
        simulated.set_people(Visitor())
        simulated.show(jpeg("before"))
        robot.listen(True)
        robot.look("away")
        robot.light("#00A040")
        wished = {
            "voice": "Amy-Neural (en-GB) - Amazon Polly",
            "face": "adult - Titan",
            "led": "#00A040",
            "gaze": "0.35,0.15,1",
        }
        async with contextlib.aclosing(robot.frames()) as frames:
            assert await anext(frames) == jpeg("before")
            await until(lambda: simulated.state == wished and simulated.listening)

            if fault == "power":
                await simulated.switch_off()
            elif fault == "clean close":
                await simulated.close_connections()
            else:
                simulated.unplug()
            await until(lambda: rig.of(Disconnected))
            seen = len(rig.of(PeopleSeen))
            simulated.set_people(Visitor("user-7"))
            simulated.show(jpeg("after"))
            await simulated.switch_on()

            await until(lambda: simulated.state == wished)
            await rig.connected(2)
            assert await rig.hears("Still there?") == "Still there?"
            assert await robot.say("Yes.") == "Yes."
            while await anext(frames) != jpeg("after"):
                pass
            await until(lambda: any(p.people[0].id == "user-7" for p in rig.of(PeopleSeen)[seen:]))
            assert simulated.language == "en-GB"
            assert rig.bus.health["robot"].ok


async def test_a_reboot_gives_back_the_voice_that_the_robot_had():
    async with connected("realtime") as rig:
        await rig.robot.say("Hello.")
        await rig.simulated.reboot(0)
        await until(lambda: len(rig.simulated.did("voice")) == 3)
        assert [voice[:6] for voice in rig.simulated.did("voice")] == ["Matthe", "Sakura", "Matthe"]


async def test_a_voice_chosen_on_the_robot_outlasts_reconnections_reboots_and_languages():
    async with connected("realtime") as rig:
        simulated = rig.simulated
        await rig.robot.say("Hello.")
        simulated.choose_voice("Amy-Neural")
        await simulated.close_connections()
        await rig.connected(2)
        await rig.robot.say("Hello.")
        assert simulated.state["voice"].startswith("Amy")
        await simulated.reboot(0)
        await until(lambda: simulated.state["voice"].startswith("Amy"))
        for language, voice in [("sv-SE", "Elin"), ("en-US", "Amy")]:
            rig.robot.set_up(Setup(language))
            await until(lambda voice=voice: simulated.state["voice"].startswith(voice))


@both_apis
async def test_the_stand_in_of_a_booting_robot_gives_way_to_a_cloud_voice(api):
    timing = replace(FAST, cloud_voices=1e6)
    async with connected(api, timing=timing, quirks=[Quirk.LATE_VOICES]) as rig:
        await until(lambda: rig.simulated.state["voice"].startswith("Will"))
        rig.simulated.quirks.clear()
        await until(lambda: rig.simulated.state["voice"].startswith("Matthew"))


async def test_auto_returns_to_the_realtime_api_between_visits():
    port, patience = free_port(), replace(EAGER, better_api=0.01)
    async with (
        SimulatedFurhat(timing=FAST, realtime_port=None) as simulated,
        attached(simulated, "auto", patience, realtime_port=port) as rig,
    ):
        rig.robot.listen(True)
        await rig.hears("Hello.")
        async with SimulatedFurhat(timing=FAST, realtime_port=port) as realtime:
            await rig.hears("Still in my visit.")
            assert len(rig.of(Connected)) == 1
            rig.robot.forget()
            await until(lambda: realtime.listening and not simulated.listening)
            assert rig.bus.health["robot"].detail.startswith("Realtime API")
            assert rig.faults == []


@both_apis
async def test_the_systems_reason_for_a_failed_connection_is_kept(api, monkeypatch):
    def forbid(*_):
        raise OSError(errno.EHOSTUNREACH, os.strerror(errno.EHOSTUNREACH))

    async with connected(api) as rig:
        monkeypatch.setattr(socket.socket, "connect", forbid)
        monkeypatch.setattr(sys, "platform", "darwin")
        await rig.simulated.switch_off()
        await until(lambda: any(os.strerror(errno.EHOSTUNREACH) in each for each in rig.faults))
        assert "Local Network" in rig.faults[-1]


@in_virtual_time
async def test_a_quiet_robot_that_ignores_pings_stays_connected():
    quirks = [Quirk.IGNORES_PINGS, Quirk.USERS_ON_CHANGE]
    async with connected("realtime", timing=Timing(), quirks=quirks) as rig:
        await asyncio.sleep(30)
        assert rig.of(Disconnected) == []


@both_apis
async def test_a_say_ends_with_its_connection(api):
    async with connected(api, timing=replace(FAST, synthesis=1e6)) as rig:
        saying = asyncio.create_task(rig.robot.say("Hello."))
        await until(lambda: rig.simulated.did("say"))
        await rig.simulated.switch_off()
        assert await saying == ""
        assert rig.of(Disconnected), "the dialogue must know why nothing was said"
        assert await rig.robot.say("Anyone?") == ""


@pytest.mark.parametrize(
    ("off", "used"), [({}, "Realtime API"), ({"realtime_port": None}, "Remote API")]
)
async def test_a_robot_that_is_off_at_the_start_is_named_once_and_awaited(off, used):
    async with SimulatedFurhat(timing=FAST, **off) as simulated:
        await simulated.switch_off()
        async with attached(simulated, "auto") as rig:
            await until(lambda: rig.faults)
            await asyncio.sleep(0.25)
            await simulated.switch_on()
            await rig.connected()
            [fault] = rig.faults
            assert "127.0.0.1 (Connection refused)" in fault and "enable the Realtime API" in fault
            assert rig.bus.health["robot"].detail == f"{used} at 127.0.0.1"
            assert isinstance(rig.events[0], Connected)


@pytest.mark.parametrize(("key", "problem"), [("wrong", "refused the key"), (None, "asks for a")])
async def test_a_bad_key_at_the_start_is_fatal(key, problem):
    async with SimulatedFurhat(key="secret") as simulated:
        with pytest.raises(ControllerError, match=f"{problem}.*ROBOT_CONTROLLER_ROBOT__KEY"):
            await Furhat(simulated.settings(key=key), EventBus()).run()


async def test_a_login_that_gets_no_answer_points_at_the_key():
    async with (
        SimulatedFurhat(key="secret", quirks=[Quirk.IGNORES_BAD_KEY]) as simulated,
        attached(simulated, "realtime", replace(EAGER, answer=0.05), key="wrong") as rig,
    ):
        await until(lambda: any("ROBOT_CONTROLLER_ROBOT__KEY" in fault for fault in rig.faults))


async def test_a_key_refused_later_is_retried_from_its_file(tmp_path):
    key_file = tmp_path / "key"
    key_file.write_bytes(b"\xef\xbb\xbfsecret\r\n")
    async with (
        SimulatedFurhat(key="secret") as simulated,
        attached(simulated, "realtime", key=None, key_file=key_file) as rig,
    ):
        await rig.connected()
        key_file.write_text("stale")
        await simulated.close_connections()
        await until(lambda: any("refused the key" in fault for fault in rig.faults))
        key_file.write_text("secret")
        await rig.connected(2)


async def test_a_key_that_was_pasted_with_space_around_it_works():
    async with (
        SimulatedFurhat(key="secret") as simulated,
        attached(simulated, "realtime", key=" secret\r\n") as rig,
    ):
        await rig.connected()


@pytest.mark.parametrize("content", [None, " \n"])
def test_a_missing_or_empty_key_file_is_a_usage_error(tmp_path, content):
    if content is not None:
        (tmp_path / "key").write_text(content)
    with pytest.raises(UsageError, match="key"):
        Furhat(RobotSettings(key_file=tmp_path / "key"), EventBus())


@pytest.mark.parametrize("host", ["http://furhat", "10.0.0.2:9000", "a/b", "", "a..b", "a b"])
def test_a_host_is_only_a_name_or_address(host):
    with pytest.raises(ValidationError, match="without a scheme or port"):
        RobotSettings(host=host)


@both_apis
async def test_proxies_are_ignored_and_debug_logs_hold_no_key_or_speech(api, monkeypatch, caplog):
    for name in ("http_proxy", "https_proxy", "ws_proxy"):
        monkeypatch.setenv(name, "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "")
    with caplog.at_level(logging.DEBUG):
        async with connected(api, key="secret") as rig:
            assert await rig.robot.say("confidential") == "confidential"
    assert "secret" not in caplog.text and "confidential" not in caplog.text


@pytest.mark.parametrize(("api", "other"), [("realtime", "remote"), ("remote", "realtime")])
async def test_the_other_apis_port_is_not_mistaken_for_a_robot(api, other):
    async with SimulatedFurhat() as simulated:
        settings = simulated.settings(**{f"{api}_port": simulated.ports[f"{other}_port"]})
        with pytest.raises(Unreachable, match="Cannot reach the robot"):
            async with open_connection(settings, api):
                pass


@both_apis
async def test_one_connection_can_be_opened_for_a_look(api):
    async with SimulatedFurhat() as simulated:
        settings = simulated.settings(host="localhost")
        async with open_connection(settings, api) as connection:
            _, voices = await connection.voices()
            assert ("Elin-Neural", "sv-SE") in [(voice.name, voice.language) for voice in voices]
            assert not await connection.is_virtual()


async def test_the_remote_client_neither_retries_nor_keeps_threads():
    requests = []

    async def drop(reader, writer):
        requests.append(await reader.readline())
        writer.close()

    threads = set(threading.enumerate())
    async with await asyncio.start_server(drop, "127.0.0.1") as server:
        link = RemoteLink("127.0.0.1", server.sockets[0].getsockname()[1], Patience())
        assert set(threading.enumerate()) <= threads
        with pytest.raises(Unreachable):
            await link.call("listen_get")
    assert len(requests) == 1


async def test_a_closed_remote_link_leaves_no_socket_for_the_garbage_collector():
    async with SimulatedFurhat(timing=FAST) as simulated:
        port = simulated.ports["remote_port"]

        def sockets():
            connections = psutil.Process().net_connections()
            return [each for each in connections if each.raddr and each.raddr.port == port]

        link = RemoteLink("127.0.0.1", port, Patience(answer=30))
        await link.call("gestures_get")
        assert len(sockets()) == 1
        await link.aclose()
        assert sockets() == []
