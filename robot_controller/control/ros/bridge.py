"""Carries MQTT's messages as `std_msgs/String`, and takes speech and steering as ROS sends them."""

import asyncio
import contextlib
import functools
import json
from collections.abc import Iterable

from cyclonedds.core import DDSException
from cyclonedds.idl import IdlStruct
from cyclonedds.pub import DataWriter

from robot_controller.commands import Send
from robot_controller.concurrency import BackOff, Channel, in_daemon_thread
from robot_controller.config.ros import RosSettings
from robot_controller.control import topics
from robot_controller.control.inbox import Inbox
from robot_controller.control.ros.camera import RosCamera
from robot_controller.control.ros.messages import LiveSpeech, String
from robot_controller.control.ros.node import Node, Readers, RosError
from robot_controller.control.topics import COMMAND, OFFLINE, ONLINE, Outgoing, messages_for
from robot_controller.events import Event, EventBus

_BACKLOG = 1000
_FAREWELL_SECONDS = 1.5
_PLAIN_TEXT = ("hear", "say", "steer", "note")
"""Commands with a topic of their own, whose message is just their text."""


class RosBridge:
    """The controller's part in a ROS 2 network. The constructor raises `UsageError`."""

    def __init__(self, settings: RosSettings, bus: EventBus, send: Send) -> None:
        self._settings, self._bus, self._send = settings, bus, send
        self._node = Node(settings)
        self._writers: dict[str, DataWriter[String]] = {}
        self.camera = RosCamera(self._node, settings.camera) if settings.camera else None

    async def run(self) -> None:
        results: Channel[Outgoing] = Channel(_BACKLOG)
        with self._bus.subscribe() as events:
            try:
                readers = await self._join()
                async with asyncio.TaskGroup() as group:
                    if self._settings.speech or self._settings.commands:
                        inbox = Inbox(self._send, "ros", group, results)
                        group.create_task(self._listen(readers, inbox))
                        group.create_task(self._answer(results))
                    async for event in events:
                        await self._publish(self._messages([event, *events.drain()]))
            finally:
                last = [*results.drain(), *self._messages(events.drain()), OFFLINE]
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_FAREWELL_SECONDS):
                        await in_daemon_thread(functools.partial(self._leave, last))

    async def _join(self) -> Readers:
        back_off = BackOff(1, 30)
        while True:
            try:
                readers = await in_daemon_thread(self._open_topics)
            except RosError as error:
                self._bus.report("ros", False, str(error))
                await back_off.pause()
            else:
                reach = " on this computer" if self._node.localhost_only else ""
                place = f"domain {self._node.domain}{reach}, under {self._topic('')}"
                self._bus.report("ros", True, place)
                return readers

    def _open_topics(self) -> Readers:
        """All at once, since a subscriber misses what is sent before it has found the writer."""
        settings = self._settings
        names = {topics.RESULT, *topics.TOPICS, *topics.RETAINED_TOPICS}
        self._writers = {
            name: self._node.writer(self._topic(name), latched=name in topics.RETAINED_TOPICS)
            for name in (names | topics.TRANSCRIPT_TOPICS if settings.transcripts else names)
        }
        inputs: dict[str, type[IdlStruct]] = {}
        if settings.commands:
            inputs |= dict.fromkeys(map(self._topic, (COMMAND, *_PLAIN_TEXT)), String)
        if settings.speech:
            inputs[settings.speech] = LiveSpeech
        readers = self._node.readers(inputs)
        self._write([ONLINE])
        return readers

    async def _listen(self, readers: Readers, inbox: Inbox) -> None:
        while True:
            for topic, message in await in_daemon_thread(readers.take):
                if (payload := _as_command(topic, message)) is not None:
                    await inbox.receive(payload.encode(), retained=False)

    async def _answer(self, results: Channel[Outgoing]) -> None:
        async for result in results:
            await self._publish([result, *results.drain()])

    def _messages(self, events: Iterable[Event]) -> list[Outgoing]:
        transcripts = self._settings.transcripts
        return [each for event in events for each in messages_for(event, transcripts=transcripts)]

    async def _publish(self, messages: list[Outgoing]) -> None:
        if messages:
            await in_daemon_thread(functools.partial(self._write, messages))

    def _write(self, messages: list[Outgoing]) -> None:
        for message in messages:
            if writer := self._writers.get(message.topic):
                # A write times out while a subscriber is stuck, and must not stop the dialogue.
                with contextlib.suppress(DDSException):
                    writer.write(String(message.payload))

    def _leave(self, last: list[Outgoing]) -> None:
        self._write(last)
        self._node.leave()

    def _topic(self, name: str) -> str:
        return f"{self._settings.namespace}/{name}"


def _as_command(topic: str, message: String | LiveSpeech) -> str | None:
    if isinstance(message, LiveSpeech):
        heard = message.final.strip()
        return json.dumps({"command": "hear", "text": heard}) if heard else None
    name = topic.rpartition("/")[2]
    return message.data if name == COMMAND else json.dumps({"command": name, "text": message.data})
