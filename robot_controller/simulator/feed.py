"""The ZeroMQ camera and audio feeds over the simulated robot."""

import asyncio
import json
import time

import numpy as np
import zmq

from robot_controller.simulator.core import Core
from robot_controller.simulator.network import cannot_listen
from robot_controller.simulator.profile import Quirk
from robot_controller.simulator.schedule import every
from robot_controller.simulator.sound import record


class Feed:
    """A publishing socket. It keeps its port when it is switched off and on."""

    name: str

    def __init__(self, core: Core, host: str, port: int) -> None:
        self.port = port
        self._core, self._host = core, host
        self._socket: zmq.Socket[bytes] | None = None
        self._publisher: asyncio.Task[None] | None = None

    async def start(self) -> None:
        if self._socket is None:
            self._socket = zmq.Context().socket(zmq.PUB)
            self._socket.sndhwm = 20
            self._socket.ipv6 = ":" in self._host
            try:
                address = "127.0.0.1" if self._host == "localhost" else self._host
                self._socket.bind(f"tcp://{address}:{self.port or '*'}")
            except zmq.ZMQError as error:
                raise cannot_listen(self.name, self._host, self.port, error.errno) from None
            self.port = int(self._socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
        self._publisher = self._publisher or asyncio.create_task(self._publish(self._socket))

    async def stop(self) -> None:
        self.unplug()
        if self._socket is not None:
            self._socket.context.destroy(linger=0)
            self._socket = None

    def unplug(self) -> None:
        if self._publisher is not None:
            self._publisher.cancel()
            self._publisher = None

    async def _publish(self, socket: "zmq.Socket[bytes]") -> None:
        raise NotImplementedError


class AudioFeed(Feed):
    name = "audio feed"

    async def _publish(self, socket: "zmq.Socket[bytes]") -> None:
        async for channels in record(16000, self._core.microphone, self._core.mouth.loudspeaker):
            socket.send(np.column_stack(channels).tobytes())


class CameraFeed(Feed):
    name = "camera feed"

    async def _publish(self, socket: "zmq.Socket[bytes]") -> None:
        core = self._core
        async for _ in every(core.timing.frame_interval):
            if (jpeg := core.room.frame()) is None:
                continue
            stamp = time.time() * (1 if Quirk.FEED_IN_SECONDS in core.quirks else 1000)
            users = [
                {"id": n, "pos": user.location, "bbox": core.room.face_of(user)}
                for n, user in enumerate(core.room.tracked())
            ]
            # A PUB socket never blocks: it drops what a slow reader cannot take.
            socket.send(jpeg, zmq.SNDMORE if Quirk.MULTIPART_FEED in core.quirks else 0)
            socket.send(json.dumps({"timestamp": round(stamp), "users": users}).encode())
