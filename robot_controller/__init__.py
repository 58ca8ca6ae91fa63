"""Lets a Furhat social robot chat about what it sees."""

__version__ = "0.1.0"
