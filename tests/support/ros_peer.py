"""A real rclpy node, in its own environment. It takes orders and reports as lines of JSON."""

import array
import json
import socket
import sys
import threading
from pathlib import Path

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

assert [name for _, name in socket.if_nameindex()] == ["lo"], "DDS would reach the network"
rclpy.init()
node = rclpy.create_node("peer")
publishers = {}


def qos(latched):
    kept = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
    return QoSProfile(depth=100, durability=kept)


def report(topic, data):
    sys.stdout.write(json.dumps([topic, data]) + "\n")
    sys.stdout.flush()


def subscribe(topic, latched=False):
    node.create_subscription(String, topic, lambda m: report(topic, m.data), qos(latched))


def publish(topic, text, latched=False):
    if topic not in publishers:
        publishers[topic] = node.create_publisher(String, topic, qos(latched))
    publishers[topic].publish(String(data=text))


def film(topic, files, reliable=True, **fields):
    """Publish these files' bytes in turn, 30 a second, and report how many subscribe."""
    kind = CompressedImage if "format" in fields else Image
    publisher = node.create_publisher(kind, topic, 5 if reliable else qos_profile_sensor_data)
    frames = [kind(data=array.array("B", Path(file).read_bytes()), **fields) for file in files]

    def send():
        frames.append(frames.pop(0))
        publisher.publish(frames[0])
        report(topic, publisher.get_subscription_count())

    node.create_timer(1 / 30, send)


threading.Thread(target=rclpy.spin, args=(node,), daemon=True).start()
for line in sys.stdin:
    order, arguments = json.loads(line)
    {"subscribe": subscribe, "publish": publish, "film": film}[order](**arguments)
