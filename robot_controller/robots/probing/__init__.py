"""The trials behind `doctor --robot`."""
