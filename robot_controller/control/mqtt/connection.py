"""One connection to the broker, with errors that name their fix and an exit that never waits."""

import asyncio
import contextlib
import logging
import math
import secrets
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.base import read_text_file
from robot_controller.config.mqtt import MqttSettings
from robot_controller.control.inbox import MAX_MESSAGE_BYTES
from robot_controller.errors import ControllerError, UsageError

ANSWER_SECONDS = 5
_GOODBYE_SECONDS = 0.2
_REFUSED_LOGIN = ("Not authorized", "Bad user name or password")
# The libraries would log each fault again, without its fix.
_NO_LOG = logging.Logger("mqtt", logging.CRITICAL)


class BrokerError(ControllerError):
    """The broker cannot be reached, refused us, or went away."""


class Client(aiomqtt.Client):
    """What aiomqtt 2 has no public way to do. Only this class touches its private members."""

    async def start_on(self, opened: socket.socket) -> None:
        """aiomqtt would dial in a thread that Python waits for at exit, and hide why it failed."""
        self._client._create_socket = lambda: opened  # type: ignore[method-assign]
        self._client_connect()
        self._client_connect = lambda: None  # type: ignore[method-assign]
        await self.__aenter__()

    async def hang_up(self) -> None:
        """aiomqtt leaves the socket open after a timeout, and its goodbye cancels the will."""
        await asyncio.sleep(0)  # It registers the socket with the loop a step late.
        self._client._sock_close()
        if self._disconnected.done() and not self._disconnected.cancelled():
            self._disconnected.exception()  # Or asyncio logs it as never retrieved.

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        """aiomqtt registers a step late, by when the broker may have closed the socket."""

        def write() -> None:
            try:
                client.loop_write()
            except Exception as error:
                if not self._disconnected.done():
                    self._disconnected.set_exception(error)

        self._loop.add_writer(sock.fileno(), write)

    async def incoming(self) -> AsyncIterator[aiomqtt.Message]:
        """`messages` alone is slower than the socket, and would lose a stop in a flood."""
        async for message in self.messages:
            yield message
            while not self._queue.empty():
                yield self._queue.get_nowait()


class Broker:
    def __init__(self, settings: MqttSettings) -> None:
        self._settings = settings
        self.address = f"{settings.host}:{settings.broker_port}"
        self._identifier = f"robotcontroller{secrets.token_hex(4)}"
        self._password = _password(settings)
        self._tls = _tls_context(settings) if settings.uses_tls else None

    @contextlib.asynccontextmanager
    async def connect(self, will: aiomqtt.Will | None = None) -> AsyncIterator[Client]:
        """Raises `BrokerError`, also for a failure inside the block, which sets off the will."""
        client, connected = self._client(will), False
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await client.start_on(await in_daemon_thread(self._dial))
            connected = True
            yield client
            with contextlib.suppress(TimeoutError, aiomqtt.MqttError):
                async with asyncio.timeout(_GOODBYE_SECONDS):
                    await client.__aexit__(None, None, None)
        except (OSError, UnicodeError, aiomqtt.MqttError) as error:
            raise BrokerError(self._explain(error, connected)) from None
        finally:
            await client.hang_up()

    def _client(self, will: aiomqtt.Will | None) -> Client:
        limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        # Up to here an oversized command gets an answer. Beyond, the broker does not pass it on.
        limits.MaximumPacketSize = 2 * MAX_MESSAGE_BYTES
        return Client(
            str(self._settings.host),
            self._settings.broker_port,
            username=self._settings.username,
            password=self._password,
            identifier=self._identifier,
            protocol=aiomqtt.ProtocolVersion.V5,
            properties=limits,
            will=will,
            logger=_NO_LOG,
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
            case aiomqtt.MqttCodeError() if str(error.rc) == "Unsupported protocol version":
                return f"{broker} does not speak MQTT 5. Upgrade it, or use one that does."
            case aiomqtt.MqttCodeError():
                return f"{broker} refused the connection ({error.rc}). See its log."
            case TimeoutError() | aiomqtt.MqttError():
                return (
                    f"{broker} did not answer. Check mqtt.host and port, that it speaks MQTT 5, "
                    "and whether it expects TLS (mqtt.tls) or a client certificate "
                    "(mqtt.cert_file)."
                )
            case _:
                return f"{broker} cannot be reached. Start it, or check mqtt.host and port."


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
