"""One connection to the broker, with errors that name their fix and an exit that never waits."""

import asyncio
import contextlib
import math
import secrets
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.base import read_text_file
from robot_controller.config.mqtt import MqttSettings
from robot_controller.control.mqtt.inbox import MAX_MESSAGE_BYTES
from robot_controller.errors import ControllerError, UsageError

ANSWER_SECONDS = 5
_GOODBYE_SECONDS = 0.2
_REFUSED_LOGIN = ("Not authorized", "Bad user name or password")


class BrokerError(ControllerError):
    """The broker cannot be reached, refused us, or went away."""


class Broker:
    def __init__(self, settings: MqttSettings) -> None:
        self._settings = settings
        self.address = f"{settings.host}:{settings.broker_port}"
        self._identifier = f"robotcontroller{secrets.token_hex(4)}"
        self._password = _password(settings)
        self._tls = _tls_context(settings) if settings.uses_tls else None

    @contextlib.asynccontextmanager
    async def connect(self, will: aiomqtt.Will | None = None) -> AsyncIterator[aiomqtt.Client]:
        """Raises `BrokerError`, also for a failure inside the block, which sets off the will."""
        client = self._client(will)
        paho = client._client
        connected = False
        try:
            # aiomqtt would dial in a thread that Python waits for at exit, and it leaves the socket
            # open after a timeout. So it is handed an open socket, which is closed here.
            async with asyncio.timeout(ANSWER_SECONDS):
                opened = await in_daemon_thread(self._dial)
                paho._create_socket = lambda: opened  # type: ignore[method-assign]
                client._client_connect()
                client._client_connect = lambda: None  # type: ignore[method-assign]
                await client.__aenter__()
            connected = True
            yield client
            with contextlib.suppress(TimeoutError, aiomqtt.MqttError):
                async with asyncio.timeout(_GOODBYE_SECONDS):
                    await client.__aexit__(None, None, None)
        except (OSError, UnicodeError, aiomqtt.MqttError) as error:
            raise BrokerError(self._explain(error, connected)) from None
        finally:
            await asyncio.sleep(0)  # aiomqtt registers the socket with the loop a step late.
            paho._sock_close()
            if client._disconnected.done() and not client._disconnected.cancelled():
                client._disconnected.exception()  # Or asyncio logs it as never retrieved.

    def _client(self, will: aiomqtt.Will | None) -> aiomqtt.Client:
        limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        # Up to here an oversized command gets an answer. Beyond, the broker does not pass it on.
        limits.MaximumPacketSize = 2 * MAX_MESSAGE_BYTES
        return aiomqtt.Client(
            str(self._settings.host),
            self._settings.broker_port,
            username=self._settings.username,
            password=self._password,
            identifier=self._identifier,
            protocol=aiomqtt.ProtocolVersion.V5,
            properties=limits,
            will=will,
            keepalive=self._settings.keepalive,
            # Callers set deadlines: aiomqtt's own can swallow a cancellation on Python 3.11.
            timeout=math.inf,
            max_queued_incoming_messages=1000,
        )

    def _dial(self) -> socket.socket:
        host = self._settings.host
        plain = socket.create_connection((host, self._settings.broker_port), ANSWER_SECONDS)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if self._tls is None:
            return plain
        if self._settings.ca_file is None and not self._tls.get_ca_certs():
            self._tls.load_default_certs()
        return self._tls.wrap_socket(plain, server_hostname=host)

    def _explain(self, error: Exception, connected: bool) -> str:
        broker = f"The MQTT broker at {self.address}"
        match error:
            case _ if connected:
                return f"{broker} went away or stopped answering. Check that it is running."
            case ssl.SSLCertVerificationError():
                return (
                    f"{broker} has a certificate that cannot be trusted "
                    f"({error.verify_message.rstrip('.')}). Set mqtt.ca_file to the authority "
                    "that signed it, and mqtt.host to the name in it."
                )
            case ssl.SSLError() | ConnectionResetError():
                return f"{broker} did not agree to TLS. Check mqtt.port, tls and cert_file."
            case socket.gaierror() | UnicodeError():
                return f"{broker} cannot be found by that name. Check mqtt.host."
            case aiomqtt.MqttCodeError() if str(error.rc) in _REFUSED_LOGIN:
                return f"{broker} refused the login. Check mqtt.username and the password."
            case aiomqtt.MqttCodeError():
                return f"{broker} refused the connection ({error.rc}). It must speak MQTT 5."
            case TimeoutError() | aiomqtt.MqttError():
                return (
                    f"{broker} did not answer. Check mqtt.host and port, and whether it "
                    "expects TLS (mqtt.tls) or a client certificate (mqtt.cert_file)."
                )
            case _:
                return f"{broker} cannot be reached. Start it, or check mqtt.host and port."


async def incoming(client: aiomqtt.Client) -> AsyncIterator[aiomqtt.Message]:
    """`client.messages` alone is slower than the socket, and would lose a stop in a flood."""
    async for message in client.messages:
        yield message
        while not client._queue.empty():
            yield client._queue.get_nowait()


def _password(settings: MqttSettings) -> str | None:
    if settings.password_file:
        if not (password := read_text_file(settings.password_file).strip()):
            raise UsageError(f"{settings.password_file} is empty. Put the MQTT password in it.")
        return password
    return settings.password.get_secret_value() if settings.password else None


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    """The system's authorities are slow to load, and are added off the loop."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if settings.ca_file:
        with _reading(settings.ca_file, "mqtt.ca_file should be a certificate in PEM form"):
            context.load_verify_locations(settings.ca_file)
    if settings.cert_file:
        expected = "mqtt.cert_file and key_file should be a PEM certificate and its unlocked key"
        with _reading(settings.cert_file, expected):
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    return context


@contextlib.contextmanager
def _reading(path: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "" if isinstance(error, ssl.SSLError) else f" ({error.strerror})"
        raise UsageError(f"Cannot use {path}{cause}: {expected}.") from None
