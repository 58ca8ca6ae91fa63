"""ROS 2 for tests and benchmarks. DDS discovers by multicast, so it runs only in isolation."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
_NAMESPACE = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"'


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def isolated(*arguments):
    """The command that runs Python in a new network namespace, which has only loopback."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    return [*unshare, "sh", "-c", _NAMESPACE, "sh", sys.executable, *map(str, arguments)]


class Peer:
    """The rclpy node of `ros_peer.py`."""

    def __init__(self, process):
        self._process = process
        self.seen = defaultdict(list)
        """By topic: the texts that it received or, for a camera, the count of subscribers."""

    def tell(self, order, **arguments):
        self._process.stdin.write(json.dumps([order, arguments]).encode() + b"\n")

    async def collect(self):
        async for line in self._process.stdout:
            if line.startswith(b'["'):
                topic, data = json.loads(line)
                self.seen[topic].append(data)


@contextlib.asynccontextmanager
async def rclpy_peer():
    assert is_isolated()
    python = ROOT / os.environ.get("ROS_PEER", ".venv-ros") / "bin/python"
    assert python.exists(), "rclpy is needed: run .ci/ros"
    process = await asyncio.create_subprocess_exec(
        *(python, "-I", Path(__file__).with_name("ros_peer.py")),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"ROS_LOG_DIR": "ros-log", "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"},
    )
    peer = Peer(process)
    collecting = asyncio.create_task(peer.collect())
    try:
        yield peer
        assert process.returncode is None, "The rclpy peer has stopped."
    finally:
        if process.returncode is None:
            process.kill()
        await asyncio.gather(process.wait(), collecting)
