"""Turns written text into speech, and compares what was heard."""
