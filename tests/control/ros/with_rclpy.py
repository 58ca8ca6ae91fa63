"""Both directions against real rclpy. `test_network.py` runs these in a network namespace."""

import asyncio
import contextlib
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from robot_controller import commands
from robot_controller.config.ros import RosSettings
from robot_controller.control.ros import RosBridge
from robot_controller.errors import ControllerError
from robot_controller.events import EventBus
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.model_server import INSTANT, ModelServer
from tests.support.ros import is_isolated, rclpy_peer
from tests.support.running import running, until
from tests.support.sample_events import STATUS, VISIT
from tests.support.services import as_process

assert is_isolated(), "DDS would reach the network. Run test_network.py."

OURS = "/robot_controller"
YELLOW = np.full((480, 640, 3), (0, 200, 255), np.uint8)


@pytest.fixture
async def peer():
    async with rclpy_peer() as started:
        yield started


@contextlib.asynccontextmanager
async def bridged(**keys):
    bus, done = EventBus(), []

    async def send(command, origin):
        assert origin == "ros"
        done.append(command)

    bridge = RosBridge(RosSettings(enabled=True, **keys), bus, send)
    async with running(bridge.run()):
        await until(lambda: "ros" in bus.health)
        yield bridge, bus, done


async def repeat(action, condition):
    """ROS drops what is published before the two sides have found each other."""
    async with asyncio.timeout(60):
        while not condition():
            action()
            await asyncio.sleep(0.1)


@pytest.mark.parametrize("transcripts", [False, True])
async def test_events_reach_rclpy_with_words_only_if_asked_for(peer, transcripts):
    names = ["visit", "turn", "people", "tool", "notice"]
    personal = ["transcript", "transcript/hearing", "transcript/heard", "transcript/tool"]
    for name in (*personal, *names):
        peer.tell("subscribe", topic=f"{OURS}/{name}")
    wanted = {f"{OURS}/{name}" for name in names + personal * transcripts}
    async with bridged(transcripts=transcripts) as (_, bus, _):
        await repeat(lambda: list(map(bus.publish, VISIT)), lambda: wanted <= peer.seen.keys())
    assert json.loads(peer.seen[f"{OURS}/people"][0])["near"] == 2
    private = {topic for topic, texts in peer.seen.items() if "PRIVATE" in str(texts)}
    assert private == {f"{OURS}/{name}" for name in personal * transcripts}


@pytest.mark.parametrize("reach", ["SUBNET", "LOCALHOST"])
async def test_a_latecomer_gets_the_state_and_sees_a_clean_stop(monkeypatch, reach):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", reach)
    monkeypatch.setenv("ROS_DOMAIN_ID", "12")
    async with rclpy_peer() as peer:
        await watch_a_run(peer, "domain 12 on this" if reach == "LOCALHOST" else "domain 12, ")


async def watch_a_run(peer, place):
    async with bridged(namespace="robots/hall") as (_, bus, _):
        assert place in bus.health["ros"].detail
        bus.publish(STATUS)
        for name in ("status", "state"):
            peer.tell("subscribe", topic=f"/robots/hall/{name}", latched=True)
        await until(lambda: len(peer.seen) == 2, timeout=60)
    await until(lambda: peer.seen["/robots/hall/status"] == ["online", "offline"])
    assert json.loads(peer.seen["/robots/hall/state"][0])["state"] == "listening"


async def test_commands_speech_and_steering_come_from_rclpy(peer):
    def publisher(name, text):
        return lambda: peer.tell("publish", topic=f"{OURS}/{name}", text=text)

    peer.tell("subscribe", topic=f"{OURS}/result")
    results = peer.seen[f"{OURS}/result"]
    async with bridged(commands=True, localhost_only=True) as (_, _, done):
        hear, steer = commands.Hear(text="Hej då"), commands.Steer(text="Be brief.")
        await repeat(publisher("hear", hear.text), lambda: hear in done)
        await repeat(publisher("steer", steer.text), lambda: steer in done)
        light = publisher("command", '{"id": 7, "command": "light", "colour": "#FF0000"}')
        await repeat(light, lambda: "already accepted" in str(results))
        await repeat(publisher("command", "stop"), lambda: "JSON object" in str(results))
    assert done.count(commands.Light(colour="#FF0000")) == 1


async def test_a_command_that_was_latched_earlier_is_not_carried_out(peer):
    peer.tell("publish", topic=f"{OURS}/say", text="Stale", latched=True)
    peer.tell("subscribe", topic=f"{OURS}/say", latched=True)
    await until(lambda: peer.seen, timeout=60)
    async with bridged(commands=True) as (_, _, done):
        await repeat(lambda: peer.tell("publish", topic=f"{OURS}/say", text="Fresh"), lambda: done)
    assert {command.text for command in done} == {"Fresh"}


async def test_commands_are_off_by_default(peer):
    peer.tell("subscribe", topic=f"{OURS}/state")
    async with bridged() as (_, bus, done):

        def both():
            peer.tell("publish", topic=f"{OURS}/command", text='{"command": "stop"}')
            bus.publish(STATUS)

        await repeat(both, lambda: len(peer.seen[f"{OURS}/state"]) >= 10)
    assert done == []


LIVE_SPEECH = """
import time
from dataclasses import dataclass
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.pub import DataWriter
from cyclonedds.topic import Topic
from robot_controller.control.ros.messages import Header, Time

@dataclass
class Longer(IdlStruct, typename="hri_msgs::msg::dds_::LiveSpeech_"):
    header: Header
    incremental: str
    final: str
    confidence: float
    locale: str
    language: str

node = DomainParticipant()
writer = DataWriter(node, Topic(node, "rt/humans/voices/anonymous_speaker/speech", Longer))
for _ in range(600):
    for incremental, final in (("hel", ""), ("hello", "Hello.")):
        writer.write(Longer(Header(Time(0, 0), ""), incremental, final, 0.9, "en_GB", "en-GB"))
    time.sleep(0.1)
"""


async def test_only_the_final_words_of_live_speech_are_heard():
    """No wheel of `hri_msgs` exists, so this publisher is not rclpy."""
    async with bridged(speech="/humans/voices/anonymous_speaker/speech") as (_, _, done):
        with subprocess.Popen([sys.executable, "-c", LIVE_SPEECH]) as speaker:
            try:
                await until(lambda: len(done) >= 2, timeout=60)
            finally:
                speaker.kill()
    assert set(done) == {commands.Hear(text="Hello.")}


@pytest.mark.parametrize("reliable", [True, False])
@pytest.mark.parametrize("topic", ["/camera/image_raw", "/camera/image_raw/compressed"])
async def test_an_image_topic_is_the_camera_while_it_is_read(peer, topic, reliable):
    jpeg = cv2.imencode(".jpg", YELLOW)[1].tobytes()
    compressed = topic.endswith("compressed")
    # Without reliable delivery, a large frame may not fit this machine's socket buffers.
    pixels = YELLOW if reliable else YELLOW[:120, :160]
    height, width, _ = pixels.shape
    Path("frame").write_bytes(jpeg if compressed else pixels[..., ::-1].tobytes())
    raw = {"encoding": "rgb8", "width": width, "height": height, "step": 3 * width}
    fields = {"format": "jpeg"} if compressed else raw
    peer.tell("film", topic=topic, files=["frame"], reliable=reliable, **fields)
    await until(lambda: peer.seen[topic], timeout=60)
    async with bridged(camera=topic) as (bridge, _, _):
        async with contextlib.aclosing(bridge.camera.frames()) as frames:
            for _ in range(3):
                frame = await anext(frames)
                assert frame == jpeg if compressed else np.array_equal(frame, pixels)
            await until(lambda: peer.seen[topic][-1] == 1)
        await until(lambda: peer.seen[topic][-1] == 0)


async def test_a_topic_that_nobody_publishes_is_named():
    async with bridged(camera="/camera/typo", domain=7) as (bridge, _, _):
        with pytest.raises(ControllerError, match="/camera/typo in ROS domain 7"):
            await anext(bridge.camera.frames())


async def test_a_network_that_cannot_be_joined_is_tried_again(monkeypatch):
    interface = '<General><Interfaces><NetworkInterface name="absent0"/></Interfaces></General>'
    monkeypatch.setenv("CYCLONEDDS_URI", interface)
    async with bridged() as (_, bus, _):
        assert "Cannot join" in bus.health["ros"].detail
        monkeypatch.delenv("CYCLONEDDS_URI")
        await until(lambda: bus.health["ros"].ok)


async def test_the_service_sees_hears_and_answers_through_ros_and_stops_cleanly(peer):
    Path("frame").write_bytes(YELLOW.tobytes())
    raw = {"encoding": "bgr8", "width": 640, "height": 480, "step": 1920}
    peer.tell("film", topic="/camera/image_raw", files=["frame"], **raw)
    peer.tell("subscribe", topic=f"{OURS}/status", latched=True)
    peer.tell("subscribe", topic=f"{OURS}/transcript")
    transcripts = peer.seen[f"{OURS}/transcript"]
    async with SimulatedFurhat() as robot, ModelServer(INSTANT, reply=lambda _: "Yellow.") as model:
        Path("settings.toml").write_text(
            f'model.base_url = "{model.url}"\nweb.enabled = false\nrobot.api = "realtime"\n'
            f"robot.realtime_port = {robot.ports['realtime_port']}\n"
            'ros = { enabled = true, camera = "/camera/image_raw", commands = true, '
            "transcripts = true }"
        )
        async with as_process("settings.toml") as service:
            await until(lambda: service.is_well("camera") and robot.listening, timeout=60)
            await repeat(
                lambda: peer.tell("publish", topic=f"{OURS}/hear", text="What colour is it?"),
                lambda: model.calls,
            )
            await until(lambda: "Yellow." in str(transcripts))
            assert await service.terminate() == 0
    await until(lambda: peer.seen[f"{OURS}/status"] == ["online", "offline"])
    seen = cv2.imdecode(np.frombuffer(model.calls[-1].pictures[-1], np.uint8), cv2.IMREAD_COLOR)
    assert np.allclose(seen, YELLOW[0, 0], atol=5) and not service.errors
