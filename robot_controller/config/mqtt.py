from robot_controller.config.base import Section


class MqttSettings(Section):
    """Status, events and commands through a broker."""

    host: str | None = None
    """The broker. MQTT is off until this is set."""
