"""Voices of our own, and the handling of sound."""
