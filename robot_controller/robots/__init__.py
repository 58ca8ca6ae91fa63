"""The Robot protocol and its implementations."""
