"""The whole service, in this process or as `robot-controller run`, behind one interface."""

import asyncio
import contextlib
import json
import os
import resource
import signal
import sys
from pathlib import Path

import psutil

from robot_controller.app import Controller
from robot_controller.config.loading import load_settings
from robot_controller.vision.eyes import Eyes
from tests.support.running import running, until

# The real entry point, with a way to count its tasks from outside.
_MAIN = """
import asyncio, os, signal
from robot_controller.cli import main
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"tasks %d\\n" % len(asyncio.all_tasks())))
main()
"""


class Service:
    def __init__(self):
        self.log = []
        """Its events as plain data, without anything personal."""

    def logged(self, kind):
        return [line for line in self.log if line.get("type") == kind]

    def faults(self, component):
        """What the operator was told, each time that it failed."""
        changes = self._health(component)
        return [line.get("detail") or line["event"] for line in changes if not line["ok"]]

    def is_well(self, component):
        return [line["ok"] for line in self._health(component)[-1:]] == [True]

    def _health(self, component):
        return [line for line in self.logged("health_changed") if line["component"] == component]


class InProcess(Service):
    def __init__(self, controller):
        super().__init__()
        self.controller = controller

    async def preview(self):
        return await next(
            part for part in self.controller.parts if isinstance(part, Eyes)
        ).preview()

    async def follow(self, events):
        async for event in events:
            self.log.append(event.as_json(personal=False))


class AsProcess(Service):
    def __init__(self, process):
        super().__init__()
        self.process = process
        self.errors = []
        """Whatever it wrote that shows a bug."""
        self._task_counts = asyncio.Queue()

    async def follow_log(self):
        async for text in self.process.stderr:
            line = json.loads(text) if text.startswith(b"{") else {"event": text.decode()}
            self.log.append(line)
            if line.get("level") not in ("info", "warning"):
                self.errors.append(line)

    async def follow_output(self):
        async for text in self.process.stdout:
            if text.startswith(b"tasks "):
                self._task_counts.put_nowait(int(text.split()[1]))

    async def usage(self):
        self.process.send_signal(signal.SIGUSR1)
        return usage_of(self.process.pid, await asyncio.wait_for(self._task_counts.get(), 30))

    def set_disk_full(self, full):
        """No file of that process can grow, which fails its writes as a full disk does."""
        limit = 0 if full else resource.RLIM_INFINITY
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    async def terminate(self, number=signal.SIGTERM):
        """Send the signal, and return the exit code."""
        if self.process.returncode is None:
            self.process.send_signal(number)
        return await asyncio.wait_for(self.process.wait(), 30)


def usage_of(pid, tasks):
    process = psutil.Process(pid)
    return {
        "megabytes": process.memory_info().rss / 1e6,
        "tasks": tasks,
        "threads": process.num_threads(),
        "descriptors": process.num_fds(),
    }


@contextlib.asynccontextmanager
async def in_process(settings_file, **own_parts):
    service, crashes = InProcess(Controller(load_settings(settings_file), **own_parts)), []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: crashes.append(context))
    with service.controller.events.subscribe() as events:
        async with running(service.follow(events)), service.controller:
            yield service
    assert not crashes, crashes


@contextlib.asynccontextmanager
async def as_process(settings_file):
    folder = Path(settings_file).parent
    foreign = ("ROBOT_CONTROLLER_", "OPENAI_", "NOTIFY_SOCKET")
    environment = {name: text for name, text in os.environ.items() if not name.startswith(foreign)}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", _MAIN, "run", "--config", settings_file),
        cwd=folder,
        env=environment | {"XDG_STATE_HOME": str(folder / "state")},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    service = AsProcess(process)
    try:
        async with running(service.follow_log(), service.follow_output()):
            await until(lambda: service.log, timeout=120)
            assert not service.errors, service.errors
            yield service
            await service.terminate()
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
