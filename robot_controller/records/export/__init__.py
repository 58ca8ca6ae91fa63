"""Turns records into tables for analysis, and into a report to read."""
