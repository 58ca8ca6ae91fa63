"""A Furhat on loopback that speaks the real protocols."""
