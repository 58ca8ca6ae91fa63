"""Puts a recorded visit to another model, persona or strategy, and compares the answers."""
