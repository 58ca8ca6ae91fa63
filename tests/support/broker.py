"""A real Mosquitto on a free loopback port, for tests and benchmarks.

with Mosquitto(folder) as broker:
    settings = MqttSettings(**broker.settings)
"""

import contextlib
import getpass
import json
import os
import queue
import random
import shutil
import socket
import subprocess
import time
from pathlib import Path

import aiomqtt
from paho.mqtt import client as paho

from tests.support.running import running, until


def _program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert path, f"{name} is needed: apt-get install mosquitto mosquitto-clients openssl"
    return path


def _run(name, *arguments, folder):
    subprocess.run([_program(name), *arguments], cwd=folder, check=True, capture_output=True)


def _two_ports():
    """Below the range of outgoing connections, one of which could take a port during a restart."""
    with contextlib.ExitStack() as held:
        ports = []
        while len(ports) < 2:
            port = random.SystemRandom().randrange(20_000, 32_000)
            with contextlib.suppress(OSError):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
                ports.append(port)
        return ports


class Mosquitto:
    """`port` has the guards that were asked for. `watch` uses a second port without any."""

    def __init__(self, folder, *, password=None, tls=False, client_certificate=False):
        self.folder = Path(folder)
        self.port, self._open_port = _two_ports()
        self.settings = {"host": "127.0.0.1", "port": self.port}
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", "set_tcp_nodelay true"]
        lines += ["max_queued_messages 100000"]
        lines += [f"listener {self._open_port} 127.0.0.1", "allow_anonymous true"]
        lines += [f"listener {self.port} 127.0.0.1", f"allow_anonymous {not password}".lower()]
        if password:
            _run("mosquitto_passwd", "-c", "-b", "passwords", "robot", password, folder=folder)
            lines += ["password_file passwords"]
            self.settings |= {"username": "robot", "password": password}
        if tls:
            self._certify("ca")
            self._certify("broker", "-CA", "ca.crt", "-CAkey", "ca.key")
            lines += ["cafile ca.crt", "certfile broker.crt", "keyfile broker.key"]
            self.settings |= {"ca_file": self.folder / "ca.crt"}
        if client_certificate:
            self._certify("robot", "-CA", "ca.crt", "-CAkey", "ca.key")
            lines += ["require_certificate true"]
            self.settings |= {
                "cert_file": self.folder / "robot.crt",
                "key_file": self.folder / "robot.key",
            }
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def _certify(self, name, *signer):
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {name}.key -out {name}.crt"
        )
        _run("openssl", *request.split(), *signer, folder=self.folder)

    def start(self):
        log = self.folder / "mosquitto.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [_program("mosquitto"), "-c", "mosquitto.conf"],
                cwd=self.folder,
                stderr=output,
                start_new_session=True,  # so that job control cannot wake it once it is frozen
            )
        # Its own word for it: an open port may be another program's, or a probe meeting itself.
        while " running" not in log.read_text():
            if self.process.poll() is not None:
                raise RuntimeError(f"Mosquitto did not start: {log.read_text()}")
            time.sleep(0.02)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @contextlib.contextmanager
    def next_message(self, topic):
        """Subscribes without yielding to the loop. Gives a function that waits for a payload."""
        seen = queue.Queue()
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_subscribe = lambda *_: seen.put("subscribed")
        client.on_message = lambda _client, _data, message: seen.put(message.payload)
        client.connect("127.0.0.1", self._open_port)
        client.subscribe(topic)
        client.loop_start()
        try:
            seen.get(timeout=30)
            yield lambda: seen.get(timeout=30)
        finally:
            client.disconnect()
            client.loop_stop()

    @contextlib.asynccontextmanager
    async def watch(self, prefix="robot-controller"):
        async with aiomqtt.Client("127.0.0.1", self._open_port, timeout=60) as client:
            await client.subscribe(f"{prefix}/#", qos=1)
            watcher = Watcher(client, prefix)
            async with running(watcher.collect()):
                yield watcher


class Watcher:
    """Another client of the broker, which keeps all that it sees under a prefix."""

    def __init__(self, client, prefix):
        self._client, self._prefix = client, prefix
        self.messages = []

    async def collect(self):
        async for message in self._client.messages:
            self.messages.append(message)

    def on(self, topic):
        payloads = [m.payload for m in self.messages if m.topic.value == f"{self._prefix}/{topic}"]
        return [p.decode() if topic == "status" else json.loads(p) for p in payloads]

    async def status_becomes(self, status):
        await until(lambda: self.on("status")[-1:] == [status])

    async def publish(self, payload, topic="command", retain=False):
        payload = json.dumps(payload) if isinstance(payload, dict) else payload
        await self._client.publish(f"{self._prefix}/{topic}", payload, qos=1, retain=retain)

    async def ask(self, payload, **options):
        """Send a command, and return the next result."""
        before = len(self.on("result"))
        await self.publish(payload, **options)
        return (await until(lambda: self.on("result")[before:]))[0]
