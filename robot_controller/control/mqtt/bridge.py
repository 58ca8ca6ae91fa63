"""Keeps a connection to the broker, and carries events out and commands in."""

import asyncio
import random

from paho.mqtt.subscribeoptions import SubscribeOptions

from robot_controller.commands import Send
from robot_controller.concurrency import BackOff, Channel, now, race
from robot_controller.config.mqtt import MqttSettings
from robot_controller.control import topics
from robot_controller.control.inbox import Inbox
from robot_controller.control.mqtt.client import Client, Lost
from robot_controller.control.mqtt.connection import Broker, BrokerError
from robot_controller.control.topics import COMMAND, OFFLINE, ONLINE, STATUS, Outgoing
from robot_controller.events import Event, EventBus

_BACKLOG = 1000
_STEADY_SECONDS = 30
_FAREWELL_SECONDS = 0.4


class MqttBridge:
    """The link to the broker. While that is away, the newest events wait for its return."""

    def __init__(self, settings: MqttSettings, bus: EventBus, send: Send) -> None:
        self._settings, self._bus, self._send = settings, bus, send
        self._broker = Broker(settings)
        self._news: Channel[Outgoing] = Channel(_BACKLOG)
        # Apart from the news, so that the answers to a flood cannot push a turn out.
        self._results: Channel[Outgoing] = Channel(_BACKLOG)
        self._unconfirmed: dict[Channel[Outgoing], tuple[Outgoing, Client]] = {}
        self._connected = False

    async def run(self) -> None:
        with self._bus.subscribe() as events:
            async with asyncio.TaskGroup() as group:
                group.create_task(
                    self._stay_connected(Inbox(self._send, "mqtt", group, self._results))
                )
                try:
                    async for event in events:
                        self._queue(event)
                finally:
                    for event in events.drain():
                        self._queue(event)

    def _queue(self, event: Event) -> None:
        for message in topics.messages_for(event, transcripts=self._settings.transcripts):
            # Half a sentence is of no use later, and many would push the turns out.
            if self._connected or not (message.retain or message.topic == topics.HEARING):
                self._news.put(message)

    async def _stay_connected(self, inbox: Inbox) -> None:
        back_off = BackOff(0.25, 4)
        while True:
            began = now()
            try:
                async with self._broker.connect(with_will=True) as client:
                    try:
                        await self._serve(client, inbox)
                    except asyncio.CancelledError:
                        await self._sign_off(client)
            except BrokerError as error:
                if not _stopping():
                    self._bus.report("broker", False, str(error))
            if _stopping():
                raise asyncio.CancelledError
            if now() - began > _STEADY_SECONDS:
                back_off.reset()
            await asyncio.sleep(back_off.take() * random.uniform(0.5, 1))  # A fleet spreads out.

    async def _serve(self, client: Client, inbox: Inbox) -> None:
        """Until the connection fails."""
        try:
            await race(
                self._listen(client, inbox),
                self._announce_and_publish(client),
                self._publish_from(client, self._results),
            )
        finally:
            self._connected = False

    async def _announce_and_publish(self, client: Client) -> None:
        await self._subscribe(client)
        await self._publish(client, ONLINE)
        waiting = self._take_waiting(self._news, client)
        self._connected = True
        for message in waiting:
            if not message.retain:
                self._news.put(message)
        for event in (self._bus.status, *self._bus.health.values()):
            if event is not None:
                self._queue(event)
        await self._publish_from(client, self._news)

    async def _subscribe(self, client: Client) -> None:
        later_only = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        await client.subscribe(self._topic(STATUS), options=later_only)
        if self._settings.commands:
            topic = self._topic(COMMAND)
            # Without this option, a retained command would look fresh as it is first passed on.
            options = SubscribeOptions(1, retainAsPublished=True)
            if not await client.subscribe(topic, options):
                refusal = f"The MQTT broker does not let this user read {topic}. Check its rules."
                self._bus.report("broker", False, refusal)
                return
        self._bus.report("broker", True, f"{self._broker.address}, under {self._topic('')}")

    async def _listen(self, client: Client, inbox: Inbox) -> None:
        async for message in client.messages:
            if message.topic == self._topic(COMMAND):
                if message.payload:  # An empty one only clears a retained message.
                    await inbox.receive(message.payload, retained=message.retain)
            elif message.payload == OFFLINE.payload.encode():
                # The will of an earlier run, whose death the broker has only now noticed.
                self._news.put(ONLINE)
        raise Lost

    async def _publish_from(self, client: Client, outbox: Channel[Outgoing]) -> None:
        async for message in outbox:
            self._unconfirmed[outbox] = (message, client)
            await self._publish(client, message)
            del self._unconfirmed[outbox]

    async def _sign_off(self, client: Client) -> None:
        """A broker drops the will when we leave politely. If this fails, we leave abruptly."""
        last = self._take_waiting(self._results, client) + self._take_waiting(self._news, client)
        async with asyncio.timeout(_FAREWELL_SECONDS):
            for message in (*last, OFFLINE):
                await self._publish(client, message)

    def _take_waiting(self, outbox: Channel[Outgoing], client: Client) -> list[Outgoing]:
        """An unconfirmed message is among them only if its connection has been lost."""
        message, sender = self._unconfirmed.pop(outbox, (None, None))
        return [message, *outbox.drain()] if message and sender is not client else outbox.drain()

    async def _publish(self, client: Client, message: Outgoing) -> None:
        await client.publish(self._topic(message.topic), message.payload, message.retain)

    def _topic(self, name: str) -> str:
        return f"{self._settings.prefix}/{name}"


def _stopping() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
