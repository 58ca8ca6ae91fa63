"""Membership of a ROS 2 network, which is a DDS domain. Joining and waiting block."""

import os
import threading
from collections.abc import Mapping
from typing import Any

from cyclonedds import core
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration

from robot_controller.config.ros import RosSettings
from robot_controller.control.ros.messages import String, announced
from robot_controller.errors import ControllerError, UsageError

_BACKLOG = 100
_WAIT = duration(milliseconds=500)
_RELIABLE = Policy.Reliability.Reliable(duration(milliseconds=100))
_CONFIG = (
    # The layouts that Fast DDS (1.15) and Cyclone (1.16) announce vary with ROS's release.
    "<Compatibility><IgnoreTypeInformation>1.15,1.16</IgnoreTypeInformation></Compatibility>"
    # A raw frame is many datagrams that arrive at once.
    '<Internal><SocketReceiveBufferSize max="16MiB"/>'
    # Without this, Fast DDS misses the end of a subscription, and goes on sending frames.
    "<GenerateKeyhash>true</GenerateKeyhash></Internal>"
)
_LOCALHOST_ONLY = (
    '<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces></General>'
    "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
    "<MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>"
    '<Peers><Peer address="127.0.0.1"/></Peers></Discovery>'
)


class RosError(ControllerError):
    """The network cannot be joined, or a topic gives nothing that can be used."""


class Node:
    """A member of the network. It joins at its first use. The constructor raises `UsageError`."""

    def __init__(self, settings: RosSettings) -> None:
        self.domain = _domain_of(settings)
        self.localhost_only = _is_localhost_only(settings)
        self._lock = threading.Lock()
        self._joined: tuple[Domain, DomainParticipant] | None = None

    def writer(self, topic: str, *, latched: bool) -> "DataWriter[String]":
        """A latched one gives its last message to whoever subscribes later."""
        kept = Policy.Durability.TransientLocal if latched else Policy.Durability.Volatile
        qos = Qos(_RELIABLE, kept, Policy.History.KeepLast(_BACKLOG))
        participant = self._participant()
        return DataWriter(participant, Topic(participant, f"rt{topic}", String), qos)

    def readers(
        self, topics: Mapping[str, type[IdlStruct]], *, depth: int = _BACKLOG, reliable: bool = True
    ) -> "Readers":
        """They get nothing that was published before, even if it was latched."""
        reliability = _RELIABLE if reliable else Policy.Reliability.BestEffort
        qos = Qos(reliability, Policy.History.KeepLast(depth))
        participant = self._participant()
        readers = {
            name: DataReader(participant, Topic(participant, f"rt{name}", announced(kind)), qos)
            for name, kind in topics.items()
        }
        return Readers(participant, readers, depth)

    def leave(self) -> None:
        with self._lock:
            if self._joined:
                self._joined[0].__del__()  # the library's only way to close it, and all within
                self._joined = None

    def _participant(self) -> DomainParticipant:
        with self._lock:
            if self._joined is None:
                ours = _CONFIG + (_LOCALHOST_ONLY if self.localhost_only else "")
                config = [f"<CycloneDDS><Domain>{ours}</Domain></CycloneDDS>"]
                config += filter(None, [os.environ.get("CYCLONEDDS_URI")])
                try:
                    domain = Domain(self.domain, ",".join(config))
                    self._joined = domain, DomainParticipant(self.domain)
                except (core.DDSException, UnicodeError):
                    raise RosError(
                        f"Cannot join ROS domain {self.domain}. Check that the network is up, "
                        "and CYCLONEDDS_URI if it is set."
                    ) from None
            return self._joined[1]


class Readers:
    """Subscriptions that are read together. They end with `close`, or with their node."""

    def __init__(self, participant: DomainParticipant, readers: dict[str, Any], depth: int) -> None:
        self._readers, self._depth = readers, depth
        self._arrival = core.WaitSet(participant)
        anything = core.SampleState.Any | core.ViewState.Any | core.InstanceState.Any
        for reader in readers.values():
            self._arrival.attach(core.ReadCondition(reader, anything))

    def take(self) -> list[tuple[str, Any]]:
        """Each topic's new messages in the order of their sending, or none after a short wait."""
        self._arrival.wait(_WAIT)
        taken = []
        for name, reader in self._readers.items():
            for _ in range(self._depth):
                try:
                    samples = reader.take()
                except UnicodeDecodeError:  # C++ lets a string hold any bytes.
                    continue
                if not samples:
                    break
                taken += [(name, each) for each in samples if each.sample_info.valid_data]
        return sorted(taken, key=lambda pair: pair[1].sample_info.source_timestamp)

    def close(self) -> None:
        for reader in self._readers.values():
            reader.__del__()

    def have_publishers(self) -> bool:
        matches = (each.get_subscription_matched_status() for each in self._readers.values())
        return any(each.current_count for each in matches)

    def ask_too_much(self) -> bool:
        """Whether a publisher was passed over, because it does not offer reliable delivery."""
        misses = (each.get_requested_incompatible_qos_status() for each in self._readers.values())
        return any(each.total_count for each in misses)


def _domain_of(settings: RosSettings) -> int:
    if settings.domain is not None:
        return settings.domain
    written = os.environ.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not (written.isdecimal() and len(written) <= 3 and int(written) <= 232):
        raise UsageError("ROS_DOMAIN_ID should be a whole number from 0 to 232.")
    return int(written)


def _is_localhost_only(settings: RosSettings) -> bool:
    if settings.localhost_only is not None:
        return settings.localhost_only
    reach = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE")
    return os.environ.get("ROS_LOCALHOST_ONLY") == "1" or reach in ("LOCALHOST", "OFF")
