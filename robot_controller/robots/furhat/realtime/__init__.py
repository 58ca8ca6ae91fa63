"""The Realtime API: one WebSocket for everything."""
