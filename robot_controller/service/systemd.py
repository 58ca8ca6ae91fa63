"""Tells systemd how the service is doing, by the protocol of sd_notify(3)."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Callable

from robot_controller.events import EventBus

_STATUS_SECONDS = 1.0


class Notifier:
    """Does nothing unless systemd started this process.

    The service is ready once it runs: a robot that is off or a model that still downloads is
    a matter for its status, since a restart would not help.
    """

    def __init__(self, bus: EventBus, alive: Callable[[], bool]) -> None:
        self._bus = bus
        self._alive = alive
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._watchdog_seconds = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 if watched else 0

    async def run(self) -> None:
        if not self._address:
            await asyncio.Event().wait()
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            try:
                await self._keep_informed(sender)
            finally:
                self._send(sender, ["STOPPING=1", "STATUS=Stopping"])

    async def _keep_informed(self, sender: socket.socket) -> None:
        interval = min(_STATUS_SECONDS, self._watchdog_seconds / 4 or _STATUS_SECONDS)
        told: list[str] = []
        while True:
            facts = ["READY=1", f"STATUS={self._status()}"]
            lines = [fact for fact in facts if fact not in told]
            if self._watchdog_seconds and self._alive():
                lines.append("WATCHDOG=1")
            if lines and self._send(sender, lines):
                told = facts
            await asyncio.sleep(interval)

    def _status(self) -> str:
        state = self._bus.status.state if self._bus.status else "starting"
        faults = [
            f"{each.component}: {each.detail}" for each in self._bus.health.values() if not each.ok
        ]
        # One line, or a server's words could pass for a field of the protocol.
        return " ".join(" | ".join([state.capitalize(), *faults]).replace("\0", " ").split())[:800]

    def _send(self, sender: socket.socket, lines: list[str]) -> bool:
        with contextlib.suppress(OSError):  # systemd is busy: the next round tries again.
            sender.sendto("\n".join(lines).encode(errors="replace"), self._address)
            return True
        return False
