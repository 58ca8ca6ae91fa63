import asyncio
import contextlib
import os
import socket

import pytest

from robot_controller.events import EventBus
from robot_controller.service.systemd import Notifier
from tests.support.running import running
from tests.support.sample_events import STATUS

pytestmark = pytest.mark.looptime


@pytest.fixture(
    params=["notify", f"@robot-controller-test-{os.getpid()}"], ids=["path", "abstract"]
)
def heard(request, monkeypatch):
    """What has arrived on a real notify socket since the last look."""
    monkeypatch.setenv("NOTIFY_SOCKET", request.param)
    monkeypatch.setenv("WATCHDOG_USEC", "2000000")
    monkeypatch.delenv("WATCHDOG_PID", raising=False)

    def lines():
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                found += listener.recv(4096).decode().split("\n")
        return found

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(request.param.replace("@", "\0"))
        listener.setblocking(False)
        yield lines


async def test_it_is_ready_while_the_robot_is_off_and_says_so(heard):
    bus = EventBus()
    bus.report("robot", False, "It is off.\nMAINPID=1")
    async with running(Notifier(bus, lambda: False).run()):
        await asyncio.sleep(0.1)
        assert heard() == ["READY=1", "STATUS=Starting | robot: It is off. MAINPID=1"]
        bus.report("robot", True)
        bus.publish(STATUS)
        await asyncio.sleep(3)
        assert heard() == ["STATUS=Listening"]
    assert heard() == ["STOPPING=1", "STATUS=Stopping"]


async def test_the_watchdog_is_fed_only_while_the_dialogue_is_alive(heard):
    alive = True
    async with running(Notifier(EventBus(), lambda: alive).run()):
        await asyncio.sleep(1.9)
        assert heard().count("WATCHDOG=1") == 4
        alive = False
        await asyncio.sleep(10)
        assert heard() == []


async def test_a_full_socket_stops_nothing(heard):
    async with running(Notifier(EventBus(), lambda: True).run()):
        await asyncio.sleep(400)
        heard()
        await asyncio.sleep(1)
        assert "WATCHDOG=1" in heard()


async def test_it_is_inert_without_systemd(monkeypatch):
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Notifier(EventBus(), pytest.fail).run(), 100)
