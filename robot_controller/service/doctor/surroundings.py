"""Checks the attached files, the broker, the records folder and the web port."""

import asyncio
import contextlib
import errno
import shutil
import socket
import tempfile
from collections.abc import Iterator
from functools import partial

from robot_controller.attachments.loader import Loader
from robot_controller.concurrency import in_background, in_daemon_thread
from robot_controller.config.attachments import AttachmentSettings
from robot_controller.config.mqtt import MqttSettings
from robot_controller.config.records import RecordSettings
from robot_controller.config.settings import Settings
from robot_controller.config.web import WebSettings
from robot_controller.control.mqtt.connection import Broker
from robot_controller.service.doctor.findings import Check, Outcome, Outcomes
from robot_controller.service.health import is_alive

_LEAST_FREE_BYTES = 500_000_000
_ECHO_SECONDS = 5


def surrounding_checks(settings: Settings) -> Iterator[Check]:
    for source in settings.all_files:
        late = "Reading it took too long. Check attachments.files."
        yield Check("File", _file(settings.attachments, source), 180, late)
    late = "The broker stopped answering. Check that it is running."
    yield Check("Broker", _broker(settings.mqtt), 20, late)
    late = "The folder does not answer. If records.dir is on a network share, use a local disk."
    yield Check("Records", _off_the_loop(partial(_records, settings.records)), 15, late)
    late = "The address cannot be looked up. Check web.host."
    yield Check("Web", _off_the_loop(partial(_web, settings.web)), 15, late)


async def _off_the_loop(check: partial[Outcome]) -> Outcomes:
    yield await in_daemon_thread(check)


async def _file(settings: AttachmentSettings, source: str) -> Outcomes:
    loader = Loader(settings)
    async with in_background(loader.run()):
        document = await loader.load(source, trusted=True)
    yield "ok", f"{document.name} can be read. Pages: {len(document.pages)}."


async def _broker(settings: MqttSettings) -> Outcomes:
    if settings.host is None:
        yield "skipped", "MQTT is off."
        return
    broker, topic, echoed = Broker(settings), f"{settings.prefix}/doctor", False
    async with broker.connect() as client:
        # A broker may drop a forbidden message without a word.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ECHO_SECONDS):
                await client.subscribe(topic)
                await client.publish(topic, "test")
                echoed = bool(await anext(client.messages, None))
    if echoed:
        security = "with" if settings.uses_tls else "without"
        yield "ok", f"{broker.address} passes messages under {settings.prefix}/, {security} TLS."
    else:
        fix = f"Let this user read and write {settings.prefix}/# in the broker's rules."
        yield "failed", f"{broker.address} did not pass a message on {topic}. {fix}"


def _records(settings: RecordSettings) -> Outcome:
    if not settings.enabled:
        return "skipped", "They are turned off."
    folder = settings.dir.absolute()
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
            trial.write(b"test")
        free = shutil.disk_usage(nearest).free
    except OSError as error:
        fix = "Make it a folder that this user may write to, or set another records.dir."
        return "failed", f"Cannot write to {folder}: {error.strerror}. {fix}"
    room = f"{folder} can be written, with {free / 1e9:.1f} GB free."
    return ("ok", room) if free >= _LEAST_FREE_BYTES else ("warning", f"{room} Free some space.")


def _web(settings: WebSettings) -> Outcome:
    if not settings.enabled:
        return "skipped", "It is turned off."
    address = f"{settings.host}:{settings.port}"
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            return "failed", f"Cannot listen on {address}. Check web.host and web.port."
        if is_alive(settings) is not None:
            fix = "If it is another robot's, set another web.port."
            return "warning", f"A controller is already running on {address}. {fix}"
        fix = "Stop the program that has it, or set another web.port."
        return "failed", f"{address} is in use. {fix}"
    return "ok", f"{address} is free."
