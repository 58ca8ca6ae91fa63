"""The timeline, the prompt made from it, and the summariser that keeps it short."""
