"""Checks all that a controller needs, and says how to fix what is wrong."""
