"""The service's load and loop lag while rclpy publishes a clip at 30 frames a second.

python -m benchmarks.ros_camera CLIP    (after .ci/ros; it moves to a network namespace of its own)
"""

import argparse
import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

import cv2

from benchmarks.booth import booth, controller
from benchmarks.footage import read_clip
from benchmarks.service import load_during
from robot_controller.concurrency import now
from tests.support.ros import is_isolated, isolated, rclpy_peer
from tests.support.running import free_port

CASES = (
    ("/camera/image_raw", (640, 480)),
    ("/camera/image_raw", (1920, 1080)),
    ("/camera/image_raw/compressed", (1920, 1080)),
)
IDLE = """
import select, sys, time
lags = []
while not select.select([sys.stdin], [], [], 0)[0]:
    due = time.monotonic() + 0.1
    time.sleep(0.1)
    lags.append(time.monotonic() - due)
print(sorted(lags)[int(0.99 * len(lags))])
"""
"""How late a process that does nothing wakes meanwhile, which is the machine's share of the lag."""


def film(peer, clip, topic, size):
    frames = [cv2.resize(frame, size) for frame in read_clip(clip, 30)[:30]]
    compressed = topic.endswith("compressed")
    for number, frame in enumerate(frames):
        pixels = cv2.imencode(".jpg", frame)[1] if compressed else frame[..., ::-1]
        Path(str(number)).write_bytes(pixels.tobytes())
    raw = {"encoding": "rgb8", "width": size[0], "height": size[1], "step": 3 * size[0]}
    to_and_fro = [*range(len(frames)), *range(len(frames) - 2, 0, -1)]
    fields = {"format": "jpeg"} if compressed else raw
    peer.tell("film", topic=topic, files=list(map(str, to_and_fro)), **fields)


async def measure(clip, topic, size, turns):
    port = free_port()
    launcher = controller(web={"port": port}, ros={"enabled": True, "camera": topic})
    async with rclpy_peer() as peer:
        film(peer, clip, topic, size)
        async with booth(launcher, clip, size=(160, 120)) as stand:
            sent, began = len(peer.seen[topic]), now()
            with subprocess.Popen([sys.executable, "-c", IDLE], stdin=PIPE, stdout=PIPE) as idle:
                load = await load_during(stand, port, turns)
                idle_lag = float(idle.communicate()[0])
            rate = (len(peer.seen[topic]) - sent) / (now() - began)
            assert peer.seen[topic][-1] == 1 and stand.model.calls[-1].pictures, "It saw nothing."
    print(f"{topic} at {size[0]}x{size[1]}, {rate:.0f} a second: {load}")
    print(f"  An idle process meanwhile: {idle_lag * 1e3:.1f} ms")


def isolate(module):
    """Start that benchmark again in a network namespace of its own, unless it is in one."""
    if not is_isolated():
        command = isolated("-u", "-m", module, *sys.argv[1:])
        os.execvp(command[0], command)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    isolate(__spec__.name)
    clip = options.clip.absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for topic, size in CASES:
            asyncio.run(measure(clip, topic, size, options.turns))


if __name__ == "__main__":
    main()
