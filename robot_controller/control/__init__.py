"""Thin adapters over events and commands: the terminal, the web console and MQTT."""
