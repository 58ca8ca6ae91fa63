"""One connection to the broker, with errors that name their fix and an exit that never waits."""

import asyncio
import contextlib
import secrets
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from robot_controller.concurrency import in_daemon_thread
from robot_controller.config.base import read_secret
from robot_controller.config.mqtt import MqttSettings
from robot_controller.control.inbox import MAX_MESSAGE_BYTES
from robot_controller.control.mqtt.client import Client, Lost
from robot_controller.control.topics import OFFLINE
from robot_controller.errors import ControllerError, UsageError

ANSWER_SECONDS = 5


class BrokerError(ControllerError):
    """The broker cannot be reached, refused us, or went away."""


class Broker:
    """The broker of the settings. The constructor reads files, and raises `UsageError`."""

    def __init__(self, settings: MqttSettings) -> None:
        self._settings = settings
        self.address = f"{settings.host}:{settings.broker_port}"
        self._identifier = f"robotcontroller{secrets.token_hex(4)}"
        typed = settings.password.get_secret_value() if settings.password else None
        self._password = read_secret(None, settings.password_file, "the MQTT password") or typed
        self._tls = _tls_context(settings) if settings.uses_tls else None

    @contextlib.asynccontextmanager
    async def connect(self, *, with_will: bool = False) -> AsyncIterator[Client]:
        """Raises `BrokerError`, also for a failure inside the block, which sets off the will."""
        connected = False
        with contextlib.ExitStack() as exits:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    dialled = await in_daemon_thread(lambda: self._dial(with_will))
                    client = exits.enter_context(contextlib.closing(Client(dialled)))
                    answer = await client.accepted()
                if answer.is_failure:
                    raise self._error(_explain_refusal(str(answer)))
                connected = True
                yield client
                client.leave()
            except (OSError, UnicodeError) as error:
                gone = "went away or stopped answering. Check that it is running."
                raise self._error(gone if connected else self._explain(error)) from None

    def _dial(self, with_will: bool) -> paho.Client:
        """It blocks. A client that nobody waits for any more closes as it is dropped."""
        settings = self._settings
        client = paho.Client(CallbackAPIVersion.VERSION2, self._identifier, protocol=paho.MQTTv5)
        client.connect_timeout = ANSWER_SECONDS
        if settings.username:
            client.username_pw_set(settings.username, self._password)
        if with_will:
            client.will_set(f"{settings.prefix}/{OFFLINE.topic}", OFFLINE.payload, 1, retain=True)
        if self._tls:
            if settings.ca_file is None and not self._tls.get_ca_certs():
                self._tls.load_default_certs()
            client.tls_set_context(self._tls)
        limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        # Up to here an oversized command gets an answer. Beyond, the broker does not pass it on.
        limits.MaximumPacketSize = 2 * MAX_MESSAGE_BYTES
        client.connect(
            str(settings.host), settings.broker_port, settings.keepalive, properties=limits
        )
        if isinstance(opened := client.socket(), socket.socket):
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return client

    def _error(self, what_it_did: str) -> BrokerError:
        return BrokerError(f"The MQTT broker at {self.address} {what_it_did}")

    def _explain(self, error: OSError | UnicodeError) -> str:
        match error:
            case ssl.SSLCertVerificationError(verify_message=reason):
                return (
                    f"has a certificate that cannot be trusted ({reason.rstrip('.')}). Set "
                    "mqtt.ca_file to the authority that signed it, and mqtt.host to the name in it."
                )
            case ssl.SSLError() | ConnectionResetError() if self._tls:
                return "did not agree to TLS. Check mqtt.port, tls and cert_file."
            case socket.gaierror() | UnicodeError():
                return "cannot be found by that name. Check mqtt.host."
            case TimeoutError() | Lost():
                return (
                    "did not answer. Check mqtt.host and port, that it speaks MQTT 5, and whether "
                    "it expects TLS (mqtt.tls) or a client certificate (mqtt.cert_file)."
                )
            case _:
                cause = error.strerror or error
                return f"cannot be reached ({cause}). Start it, or check mqtt.host and port."


def _explain_refusal(reason: str) -> str:
    if reason in ("Not authorized", "Bad user name or password"):
        return "refused the login. Check mqtt.username and the password."
    if reason == "Unsupported protocol version":
        return "does not speak MQTT 5. Upgrade it, or use one that does."
    return f"refused the connection ({reason}). See its log."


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
