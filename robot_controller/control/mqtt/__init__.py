"""Status, events and commands through an MQTT broker."""

from robot_controller.control.mqtt.bridge import MqttBridge

__all__ = ["MqttBridge"]
